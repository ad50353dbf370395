"""The rows that are not ok, as they are listed under a table."""

from kernels import cell

from nbbench._report.tables.failures import failures


def test_each_cause_is_listed_once_for_all_its_states(run_cpu_cell):
    python = """x = randn(n)
expect(2 * x)
for name, factor in ("three", 3), ("thrice", 3), ("five", 5):
    variant(name, lambda factor=factor: factor * x)"""
    found = failures(run_cpu_cell(cell("-a n=[64,128] --timeout 0.002", "", python)).df)
    assert [each.where.partition(", first")[0] for each in found] == ["three, thrice, 4 rows", "five, 2 rows"]
