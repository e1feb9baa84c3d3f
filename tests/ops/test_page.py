import runpy
from pathlib import Path


def test_the_table_in_the_docs_is_current():
    generator = runpy.run_path(Path(__file__).parents[2] / "docs" / "ops_table.py")
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["current_page"](), "run docs/ops_table.py"
