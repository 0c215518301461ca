"""One history from its seed, and a shorter one that shows the same fault."""

import traceback
from random import Random

from tests.histories import checks, operations
from tests.histories.model import DAY
from tests.histories.world import START


def steps_of(seed):
    """Each operation has a seed of its own, so that leaving one out changes the others little."""
    random = Random(seed)
    # A history that repeats a few kinds of operation gets into states that an even mix seldom reaches.
    weights = [weight * random.choice([0.2, 0.2, 1, 1, 5]) for weight in operations.OPERATIONS.values()]
    chosen = random.choices(list(operations.OPERATIONS), weights, k=random.randrange(8, 36))
    return [(operation, random.getrandbits(32)) for operation in chosen]


def play(world, seed, steps=None):
    """Returns the fault, or None, and what was done. A fault begins with the name of its check and a colon."""
    random, story = Random(seed), []

    def do(operation, chance):
        world.run_to(world.now + 1)  # No two things happen at once, so the model knows their order.
        story.append(f"{checks.when(world.now)} {operation.__name__}")
        if words := operation(world, chance):
            story[-1] += f": {words}"
            if not operation.__name__.startswith("wait"):
                world.hear()
        else:
            story.pop()

    world.reset(START + random.randrange(DAY) + 0.5)
    try:
        do(operations.new_site, random)
        for operation, own_seed in steps_of(seed) if steps is None else steps:
            do(operation, Random(own_seed))
            if own_seed % 12 == 0:
                checks.at_any_time(world)
        checks.at_any_time(world)
        do(operations.mend_everything, random)
        checks.once_mended(world)
        story.append(f"{checks.when(world.now)} retry")
        operations.retry_owed(world)
        world.hear()
        operations.let_jobs_end(world)
        checks.after_retry(world)
    except AssertionError as error:
        return str(error) or f"crash: {traceback.format_exc()}", story
    except Exception:
        return f"crash: {traceback.format_exc()}", story
    return None, story


def kind_of(fault):
    return fault and fault.partition(":")[0]


def account(world, seed):
    """The fault of a history in words, after leaving out every operation that it does not need."""
    steps = steps_of(seed)
    kind = kind_of(play(world, seed)[0])
    for place in [*reversed(range(len(steps)))] * 2:
        shorter = steps[:place] + steps[place + 1 :]
        if shorter != steps and kind_of(play(world, seed, shorter)[0]) == kind:
            steps = shorter
    fault, story = play(world, seed, steps)
    return "\n".join([f"History {seed}: {fault}", *story, "The store then held:", *checks.listing(world)])
