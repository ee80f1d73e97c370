"""HTML from the templates. Whatever goes into one is escaped unless it is marked as markup."""

from pathlib import Path
from typing import Any

import jinja2

from jsenet.utils import files

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jsenet.report"), autoescape=True, undefined=jinja2.StrictUndefined
)


def write_page(path: Path, template: str, **values: Any) -> None:
    files.write_text(path, _TEMPLATES.get_template(template).render(values))
