"""Adds each of mvrl's exports to the API page, so that none can be forgotten, and shows estimators as `help` does."""

import inspect

import griffe

import mvrl
from mvrl import _EXPORTS


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "api.md":
        return markdown
    return markdown + "".join(f"\n::: {_EXPORTS[name]}.{name}\n" for name in sorted(_EXPORTS, key=str.casefold))


class Declared(griffe.Extension):
    """Griffe reads the source, and `declare` writes constructors and parts of docstrings on import."""

    def on_class(self, *, cls, **_):
        if _EXPORTS.get(cls.name) != cls.parent.path:
            return
        export = getattr(mvrl, cls.name)
        cls.docstring.value = inspect.getdoc(export)
        if hasattr(export, "get_params") and "__init__" not in cls.members:
            parameters = [
                griffe.Parameter(name, kind=griffe.ParameterKind.positional_or_keyword, default=repr(each.default))
                for name, each in inspect.signature(export).parameters.items()
            ]
            cls.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters)))
