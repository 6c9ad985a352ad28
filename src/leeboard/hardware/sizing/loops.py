"""The simulator's inner loops, in the part of Python that `native` compiles.

Event k of track t has its time at `times[base[t] + k]`. The track's waits are those from
`first[t]` up to `first[t + 1]`. Wait w holds event k back until `delay[w]` after event
`pool[table[w] + k] - shift[w]` of track `source[w]`. A negative event is one of an earlier frame,
which is `period` earlier for each frame; `step` is one cycle. `cause` records what last delayed
each event: the number of a wait within its track, or one of the constants below.
"""

from collections.abc import MutableSequence

Ints = MutableSequence[int]

NO_WAIT = -(2**31)
AT_START = -2
PREVIOUS = -1
NOBODY = -1


def sweep(
    tracks: int, period: int, step: int, base: Ints, first: Ints, source: Ints, delay: Ints,
    table: Ints, shift: Ints, pool: Ints, times: Ints, cause: Ints,
    done: Ints, blocker: Ints, needed: Ints, sleepers: Ints, neighbour: Ints,
) -> int:  # fmt: skip
    """Delay each event of the frame as its waits demand. Returns the tracks that are stuck.

    A track runs until it needs an event that has not happened, and then sleeps on that event's
    track. The ready tracks and each track's sleepers are lists linked through `neighbour`.
    """
    for t in range(tracks):
        done[t] = 0
        sleepers[t] = NOBODY
        neighbour[t] = t - 1
    ready = tracks - 1
    stuck = tracks
    while ready != NOBODY:
        t = ready
        ready = neighbour[t]
        k = done[t]
        here = base[t] + k
        asleep = NOBODY
        while here < base[t + 1]:
            time = 0
            why = PREVIOUS
            if k > 0:
                time = times[here - 1] + step
            for w in range(first[t], first[t + 1]):
                j = pool[table[w] + k]
                if j != NO_WAIT:
                    j -= shift[w]
                    s = source[w]
                    if j >= done[s]:
                        asleep = s
                        blocker[t] = w
                        needed[t] = j
                        break
                    if j >= 0:
                        earliest = times[base[s] + j] + delay[w]
                    else:
                        length = base[s + 1] - base[s]
                        back = (length - 1 - j) // length
                        earliest = times[base[s] + j + back * length] + delay[w] - back * period
                    if earliest > time:
                        time = earliest
                        why = w - first[t]
            if asleep != NOBODY:
                break
            if time > times[here]:
                times[here] = time
                cause[here] = why
            k += 1
            here += 1
            done[t] = k
        sleeper = sleepers[t]
        sleepers[t] = NOBODY
        while sleeper != NOBODY:
            following = neighbour[sleeper]
            if needed[sleeper] < k:
                neighbour[sleeper] = ready
                ready = sleeper
            else:
                neighbour[sleeper] = sleepers[t]
                sleepers[t] = sleeper
            sleeper = following
        if asleep == NOBODY:
            stuck -= 1
        else:
            neighbour[t] = sleepers[asleep]
            sleepers[asleep] = t
    return stuck


def carry(
    tracks: int, period: int, step: int, base: Ints, first: Ints, source: Ints, delay: Ints,
    table: Ints, shift: Ints, pool: Ints, times: Ints, cause: Ints, reach: Ints, moved: Ints,
) -> int:  # fmt: skip
    """Apply only the waits on earlier frames, which concern the first `reach[w]` events.

    Returns the number of events delayed, and leaves one of them for each track in `moved`.
    """
    count = 0
    for t in range(tracks):
        moved[t] = NOBODY
        earliest = times[base[t + 1] - 1] + step - period
        if earliest > times[base[t]]:
            times[base[t]] = earliest
            cause[base[t]] = PREVIOUS
            moved[t] = 0
            count += 1
        for w in range(first[t], first[t + 1]):
            s = source[w]
            length = base[s + 1] - base[s]
            for k in range(reach[w]):
                j = pool[table[w] + k]
                if j != NO_WAIT:
                    j -= shift[w]
                    if j < 0:
                        back = (length - 1 - j) // length
                        earliest = times[base[s] + j + back * length] + delay[w] - back * period
                        if earliest > times[base[t] + k]:
                            times[base[t] + k] = earliest
                            cause[base[t] + k] = w - first[t]
                            moved[t] = k
                            count += 1
    return count


def trace(
    tracks: int, period: int, step: int, base: Ints, first: Ints, source: Ints, delay: Ints,
    table: Ints, shift: Ints, pool: Ints, times: Ints, cause: Ints,
    moved: Ints, visits: Ints, hop_waits: Ints, hop_events: Ints, totals: Ints,
) -> int:  # fmt: skip
    """Follow the causes back from each moved event, in search of an event that delays itself.

    A walk that meets its own trail goes round once more to write the cycle down. Returns its
    number of hops, or 0 if there is none; `totals` gets its delay and its frames.
    """
    for origin in range(tracks):
        t = origin
        k = moved[t]
        mark = 2 * origin + 1
        hops = 0
        while k != NOBODY:
            here = base[t] + k
            if visits[here] == mark + 1:
                return hops
            if visits[here] == 0:
                totals[0] = 0
                totals[1] = 0
                visits[here] = mark
            elif visits[here] == mark:
                visits[here] = mark + 1
            else:
                break
            if cause[here] == AT_START:
                break
            cost = step
            j = k - 1
            if cause[here] != PREVIOUS:
                w = first[t] + cause[here]
                if visits[here] > mark:
                    hop_waits[hops] = w
                    hop_events[hops] = k
                    hops += 1
                cost = delay[w]
                j = pool[table[w] + k] - shift[w]
                t = source[w]
            back = 0
            if j < 0:
                length = base[t + 1] - base[t]
                back = (length - 1 - j) // length
                j += back * length
            if visits[here] > mark:
                totals[0] += cost
                totals[1] += back
            k = j
    return 0
