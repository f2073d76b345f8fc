from typing import Any

import click

from cennkit.cli import bench_options, options
from cennkit.cli.report import report, table


@click.command("calibrate")
@options.output("The die profile, a new file.  [default: profile.json, profile-2.json, ...]")
@bench_options.target
@bench_options.label
@options.as_json
def command(on: str, output: str | None, as_json: bool, **choices: Any) -> None:
    """Measure a die's gains, levels, offsets and τ into a profile.

    Each reading goes to a record beside the profile, from which the same command resumes.
    """
    from cennkit.bench.procedures import calibrate

    result = calibrate(on, output, **options.given(choices))
    bench_options.note_resumed(result.record, result.resumed, result.points)
    bench_options.note_unchecked(result.unchecked)
    ranges, dead = result.ranges, [vars(fault) for fault in result.dead_groups]
    rows = [(name, *(f"{value:.4g}" for value in three)) for name, three in ranges.items()]
    lines = [
        f"Wrote {result.output}"
        + f", from {result.points} points in {result.record}" * bool(result.points)
    ]
    lines += [table(("measured", "least", "median", "most"), rows)] if rows else []
    lines.append(f"Dead groups: {' '.join(map(str, result.dead_groups)) or 'none'}")
    data = {
        "output": result.output,
        "record": result.record if result.points else None,
        "points": result.points,
        "resumed": result.resumed,
        "ranges": ranges,
        "dead_groups": dead,
        "unchecked": result.unchecked,
    }
    report(as_json, data, "\n".join(lines))
