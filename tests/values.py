from harness.model import Case, Python, Signature, Stack, Variant

CASE = Case(
    name="a",
    script=b"",
    title="A bug",
    signature=Signature(("the bug",)),
    applies=(),
    affected=((),),
    reported=Stack("reported", "reported", Python("3.11")),
    variants=(Variant("bug"),),
    timeout=10,
    memory=2**30,
    cpus=1,
)
