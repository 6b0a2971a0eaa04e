"""``mvrl grade FILE key=FILE output=FILE.xlsx``"""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.utils import instantiate
from omegaconf import DictConfig

from mvrl.core.output import ChangedOutput, Output
from mvrl.experiment.cli import run_command

if TYPE_CHECKING:
    from mvrl.grading.question import Grader

_REMEMBERED = ("step", "tolerance", "floor")


def grade(config: DictConfig) -> None:
    """Suggest grades for a quiz: a Google Forms, Microsoft Forms, Canvas or Moodle export, or a row an answer.

    The output has a row an answer, with similarity, suggested_grade, review and missing, and in .xlsx the totals.
    Grade the rows marked for review and run it on that file: your grade holds for equal answers, and teaches the rest.
    """
    from mvrl.grading.cca import CCAGrader
    from mvrl.grading.exam import Exam, check_scale
    from mvrl.grading.files.answers import read_answers
    from mvrl.grading.summary import summarise

    path = _choose_output(config)
    output = Output("grade", path.parent, [path.name])
    try:
        output.check()
    except ChangedOutput:
        raise ValueError(f'output would overwrite your grades in {path}. To use them: mvrl grade "{path}"') from None
    settings, columns = _with_remembered(config)
    check_scale(config.max_grade, config.review, settings.get("step"))
    grader = _build_grader(config, settings.get("floor"))
    worksheet = None if config.sheet is None else str(config.sheet)
    sheet = read_answers(config.answers, config.max_grade, columns, worksheet, config.key)
    rows = sheet.rows
    tolerances = rows["tolerance"].replace("", str(settings.get("tolerance", "")))
    exam = Exam(rows["question"], rows["reference"], rows["answer"], grader, rows["marking"], tolerances)
    grades = rows["grade"].where(rows["points"] > 0)  # those of a cancelled question stay in the file, and do not count
    sheet = sheet.with_suggestions(exam.suggest(grades, rows["points"], config.review, settings.get("step")))

    with output.writing() as draft:
        if path.suffix.lower() == ".csv":
            sheet.write_csv(draft / path.name)
        else:
            settings |= {f"columns.{role}": name for role, name in sheet.columns.items() if name.casefold() != role}
            sheet.write_workbook(draft / path.name, settings)
    print(*summarise(sheet, path, isinstance(grader, CCAGrader)), sep="\n")


def _choose_output(config: DictConfig) -> Path:
    """The file that `output` names, or else the first free one of NAME-graded.xlsx, NAME-graded-2.xlsx and so on."""
    answers = Path(config.answers)
    if config.output is None:
        stem = answers.stem.rstrip("0123456789").removesuffix("-")
        stem = stem if stem.endswith("-graded") else f"{answers.stem}-graded"
        names = (f"{stem}-{number}.xlsx" if number > 1 else f"{stem}.xlsx" for number in count(1))
        return next(answers.parent / name for name in names if not (answers.parent / name).exists())
    output = Path(config.output)
    if output.suffix.lower() not in (".xlsx", ".csv") or output.is_dir():
        raise ValueError(f"output must name a .xlsx or .csv file, not {output}.")
    for source in filter(None, (config.answers, config.key)):
        if output.resolve() == Path(source).resolve():
            raise ValueError(f"output would overwrite {source}. Give it another name, or leave output out.")
    return output


def _with_remembered(config: DictConfig) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings, and the columns that are named: the command's, or else those that its workbook was written with."""
    from mvrl.grading.files.workbook import read_settings

    remembered = read_settings(Path(config.answers))
    settings: dict[str, Any] = {}
    for name in _REMEMBERED:
        if config[name] is not None:
            settings[name] = config[name]
        elif name in remembered:
            settings[name] = remembered[name]
            with suppress(ValueError):  # 2% stays text
                settings[name] = float(remembered[name])
    columns = {
        role: remembered.get(f"columns.{role}", role) if name == role else name for role, name in config.columns.items()
    }
    return settings, {role: str(name) for role, name in columns.items() if name not in (None, role)}


def _build_grader(config: DictConfig, floor: float | None) -> "Grader":
    from mvrl.grading.cca import CCAGrader

    grader = instantiate(config.grader)
    is_cca = isinstance(grader, CCAGrader)
    if config.vectors and not is_cca:
        raise ValueError("vectors= is for the CCA grader. Add grader=cca, or leave it out.")
    if config.floor is not None and is_cca:
        raise ValueError("floor= is for the default grader. Leave it out with grader=cca.")
    return grader if floor is None or is_cca else instantiate(config.grader, floor=floor)


if __name__ == "__main__":
    run_command("grade", grade)
