"""Self-contained HTML pages. A page's template extends ``base.html`` and may use the macros of ``macros.html``."""

from typing import Any

import jinja2


def render_page(template: str, **context: Any) -> str:
    """Fill a template of ``mvrl/reporting/templates``. Every value is escaped, so that users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mvrl.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(**context)
