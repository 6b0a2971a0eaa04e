"""``mvrl schema PATH``"""

import sys
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from mvrl.experiment.cli import run_command


def schema(config: DictConfig) -> None:
    """Print how your files are read, as YAML: each file's layout and ids, and each column's role and kind.

    Edit it, and keep it in the data's folder as schema.yaml, where every command obeys it. output=FILE writes it.
    """
    from mvrl.core.checks import check_choice
    from mvrl.core.output import Output
    from mvrl.io.read import infer_schema
    from mvrl.io.schema.apply import apply
    from mvrl.io.schema.fitted import FittedModel

    dataset: Any = OmegaConf.to_container(config.dataset, resolve=True)
    check_choice("overwrite", config.overwrite, (True, False))
    if "path" not in dataset:
        raise ValueError(f"The data set {dataset['name']} has no schema. Give the path of your own files.")
    inferred, parts, notes = infer_schema(**{key: dataset[key] for key in dataset.keys() - {"name", "_target_"}})
    try:
        notes = list(apply(parts, inferred, notes, FittedModel()).notes)
    except ValueError as error:  # the schema is what mends that
        notes.append(f"The files cannot be read by this schema yet. {error}")
    if config.output is None:
        print(inferred, end="")
    else:
        path = Path(config.output)
        with Output("schema", path.parent, [path.name], config.overwrite).writing() as draft:
            (draft / path.name).write_text(str(inferred), "utf-8")
        print(f"Wrote {path}")
    print("".join(f"Note: {note}\n" for note in notes), end="", file=sys.stderr)


if __name__ == "__main__":
    run_command("schema", schema)
