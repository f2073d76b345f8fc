import click

from cennkit.cli import options
from cennkit.cli.report import report, table


@click.command("traffic")
@click.argument("recording")
@click.option("--raw", is_flag=True, help="Show bytes, not frames, as for another protocol.")
@options.as_json
def command(recording: str, raw: bool, as_json: bool) -> None:
    """Show the link traffic that --record saved."""
    from cennkit.gmc.link.recording import read_recording
    from cennkit.gmc.link.traffic import read_traffic

    if raw:
        chunks = [chunk for link in read_recording(recording) for chunk in link]
        key, header = "chunks", ["bytes"]
        items = [(c.seconds, c.sent, {"data": c.data.hex()}, [repr(c.data)[1:]]) for c in chunks]
    else:
        key, header, items = "frames", ["seq", "frame"], []
        for frame in read_traffic(recording):
            fields = frame.fields()
            cells = [fields.get("sequence", ""), str(frame)]
            items.append((frame.seconds, frame.sent, fields, cells))
    source = {True: "host", False: "board"}
    data = [{"seconds": at, "from": source[sent], **fields} for at, sent, fields, _ in items]
    rows = ([f"{at:.6f}", source[sent], *cells] for at, sent, _, cells in items)
    report(as_json, {key: data}, table(["seconds", "from", *header], rows))
