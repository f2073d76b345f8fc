import click

from cennkit.cli import options
from cennkit.cli.report import report


@click.command("gui")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="Port.  [default: a free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@options.as_json
def command(port: int | None, no_browser: bool, as_json: bool) -> None:
    """Draw, run and watch networks in the browser.

    The page is served to this computer alone. Ctrl-C ends it.
    """
    import time
    import webbrowser
    from contextlib import suppress

    from cennkit.gui.server import serving

    with suppress(KeyboardInterrupt), serving(port or 0) as url:
        report(as_json, {"url": url}, f"The workbench is at {url}  (Ctrl-C ends it)")
        if not no_browser:
            webbrowser.open(url)
        while True:
            time.sleep(3600)
