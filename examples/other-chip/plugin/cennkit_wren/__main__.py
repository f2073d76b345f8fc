"""`python -m cennkit_wren bench.toml virtual.toml`"""

from contextlib import suppress

import click

from cennkit import CennkitError
from cennkit.bench import load_bench
from cennkit_wren.board import rehearse


@click.command()
@click.argument("lab")
@click.argument("virtual")
@click.option("--fault", "faults", multiple=True, metavar="KIND:ROW,COL", help="Plant a fault.")
def serve(lab: str, virtual: str, faults: tuple[str, ...]) -> None:
    """Emulate the board of the bench file LAB until Ctrl-C, and write VIRTUAL to reach it."""
    try:
        with suppress(KeyboardInterrupt), rehearse(load_bench(lab), faults=faults) as served:
            served.write_bench(virtual)
            served.wait()
    except CennkitError as error:
        raise click.ClickException(str(error)) from None


serve()
