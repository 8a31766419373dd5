"""Launches a team for each lane."""

from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import Source
from fastops._cuda.kernels.selection.medium_lanes import medium_kernel
from fastops._cuda.kernels.selection.planes import KEYS, most_threads
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.kernels.teams import MOST_TEAMS, TeamLayout
from fastops._cuda.queue import Queue, divide_up, next_power_of_two, round_up
from fastops._cuda.selection.limits import limits
from fastops._cuda.selection.sources import WARP, column_count, key_bytes_of, variant_of

_FEWEST_TEAMS = 4  # in a shared block: fewer waste memory sectors and crowd the counters


def fits_a_block(source: Source) -> bool:
    lanes = _FEWEST_TEAMS if column_count(source) > 1 else 1
    return lanes * source.length * key_bytes_of(source) <= limits.block_bytes


def _lay_out_teams(source: Source) -> TeamLayout:
    """Blocks are small, so that some load while others select."""
    size, most = divide_up(source.length, KEYS), most_threads(key_bytes_of(source))
    if column_count(source) > 1:
        rooms = (32, 256), (16, most // 2), (8, most), (_FEWEST_TEAMS, most)  # teams and threads
        teams = next(teams for teams, threads in rooms if teams * size <= threads)
        return TeamLayout(teams, size, teams)
    if source.length <= limits.shared_row_length:
        teams = min(max(next_power_of_two(divide_up(128, size)), _FEWEST_TEAMS), MOST_TEAMS)
        return TeamLayout(teams, size, min(teams, 8))
    return TeamLayout(1, round_up(size, WARP), 1)


def select_medium(queue: Queue, source: Source, code: KeyCode, job: Job) -> None:
    layout = _lay_out_teams(source)
    kernel = medium_kernel(variant_of(source, bool(job.scale)), layout.teams == 1)
    blocks, threads = divide_up(job.lanes, layout.teams), layout.teams * layout.size
    queue.launch(kernel, blocks, source, code, job, layout, threads=threads)
