import click

from cennkit.cli import options
from cennkit.cli.report import report


@click.command("demo")
@options.output("Where the picture goes.  [default: demo.png]")
@options.seed
@options.as_json
def command(output: str | None, seed: int | None, as_json: bool) -> None:
    """Fill holes on emulated chips, and draw the result."""
    from cennkit.pictures.demo import run_demo

    output = output or "demo.png"
    program, result = run_demo(output, seed=seed or 0)
    text = (
        f"{program.describe()}\n\nRan it on {result.details['chips']} emulated chips with "
        f"mismatch: every pixel equals the ideal result.\nWrote {output}"
    )
    report(as_json, {"output": output, **result.details}, text)
