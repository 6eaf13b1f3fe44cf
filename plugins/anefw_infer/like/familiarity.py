"""Whether a new register's words look like a known register's. This needs no twins, and covers bits without a name."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from math import log2

import numpy as np

from anefw.spec import Register, array_name
from anefw_infer.like.keys import WORD_BITS, RegisterForm, register_form, register_groups
from anefw_infer.like.known import Known
from anefw_infer.probes import Location, Probe, words_of

_SET_IF_NAMED = 0.2
_SET_IF_UNNAMED = 0.03
"""The chance that a bit is set, before any of the known register's words are counted."""
_SEEN_BEFORE = 0.5
"""The chance that a new word is one that the known register has held."""
_STRANGER = 0.1
"""The chance that a word is like any register's, and not like this one's. The same goes for all of its words."""
_MOST_WORDS = 32
_WIDEST_SETTING = 8
"""A wider field is a number."""


def familiarity(
    knowns: Sequence[Known], probes: Sequence[Probe], locations: Sequence[Location]
) -> dict[RegisterForm, np.ndarray]:
    """For each known register or array: the bits that it saves at each of `locations`, and then 0 for any other place.

    A register is known by its words in each generation that has it, as long as one version only adds roles to another.
    """
    new = _words_by_location(probes)
    versions = defaultdict(list)
    for known in knowns:
        for form, bits in _likelihood_ratios(known, new, locations).items():
            versions[form.name].append((form, bits))
    pooled = {}
    for found in versions.values():
        for form, _ in found:
            akin = [bits for other, bits in found if other.roles <= form.roles or form.roles <= other.roles]
            pooled[form] = np.max(akin, axis=0)
    return pooled


def _words_by_location(probes: Sequence[Probe]) -> dict[Location, list[int]]:
    """The distinct words of each register and of each word of the header."""
    words: dict[Location, set[int]] = defaultdict(set)
    for task in (task for probe in probes for task in probe.tasks):
        for location, word in words_of(task).items():
            words[location].add(word)
    return {location: sorted(found) for location, found in words.items()}


def _likelihood_ratios(
    known: Known, new: Mapping[Location, Sequence[int]], locations: Sequence[Location]
) -> dict[RegisterForm, np.ndarray]:
    """Of the new words under each known register, against under any of the generation's registers."""
    samples = [new[location][:: len(new[location]) // _MOST_WORDS + 1] for location in locations]
    words = np.concatenate(samples)
    rows = np.repeat(np.arange(len(locations)), list(map(len, samples)))
    held = _words_by_location(known.probes)
    groups = list(register_groups(known.spec))
    seen: dict[Hashable, set[int]] = defaultdict(set)
    for in_header, group in groups:
        for register in group:
            seen[_kind(register)].update(held.get(Location(register.address, in_header), ()))
    chances = {
        register_form(register): _chances(register, np.array(sorted(seen[_kind(register)]), np.int64), words)
        for _, (register, *_) in groups
    }
    anywhere = np.mean(list(chances.values()), axis=0)
    # A register's words are much alike, so each further one adds little.
    weights = np.array([(1 + log2(len(sample)) / 2) / len(sample) for sample in samples])[rows]
    bits = {}
    for name, chance in chances.items():
        of_words = _or_stranger(np.log2(chance / anywhere))
        bits[name] = _or_stranger(np.bincount(rows, weights * of_words, len(locations) + 1))
    return bits


def _kind(register: Register) -> Hashable:
    """A size or a stride says more about the model than about its register. So those of one shape share their words."""
    fields = register.fields
    if fields and all(field.role and field.type == "unsigned" and field.width > _WIDEST_SETTING for field in fields):
        return register.named_bits
    return array_name(register.name)


def _or_stranger(bits: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp2(bits + log2(1 - _STRANGER), log2(_STRANGER)))


def _chances(register: Register, seen: np.ndarray, words: np.ndarray) -> np.ndarray:
    prior = np.where(_bits(np.array([register.named_bits]))[0], _SET_IF_NAMED, _SET_IF_UNNAMED)
    is_set = (_bits(seen).sum(axis=0) + prior) / (len(seen) + 1)
    bit_by_bit = np.exp(_bits(words) @ np.log(is_set / (1 - is_set)) + np.log(1 - is_set).sum())
    if not len(seen):
        return np.asarray(bit_by_bit)
    return np.asarray((1 - _SEEN_BEFORE) * bit_by_bit + _SEEN_BEFORE * np.isin(words, seen) / len(seen))


def _bits(words: np.ndarray) -> np.ndarray:
    return np.asarray(words[:, None] >> np.arange(WORD_BITS) & 1)
