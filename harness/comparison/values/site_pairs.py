"""Finds for each site of the old side the site of the new side that an edit has made of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from harness.analysis.edits.edit import EditedCode, SourceEdit
from harness.analysis.edits.matching import likeliest_pairs
from harness.analysis.edits.statements import Statement, likeness
from harness.comparison.values.locations import location_of_site
from harness.guest.watch.events import HANDED_OVER, LEFT_AT_END, Site
from harness.guest.watch.syntax import read_names

# A site that runs only on the new side needs this likeness to stand for one that no longer runs.
LIKENESS_OF_A_SUBSTITUTE = 0.5


class SitePair(NamedTuple):
    """The new side's site for an old one, and how the edit has changed their statement."""

    new: Site
    is_edited: bool = False
    # Whether it still calls a function of the same name, and still has the same words in its texts.
    keeps_its_callee: bool = True
    keeps_its_texts: bool = True


class SitePairs:
    """The pairs of two sides' sites. `ran_before` and `runs_now` are the keys of those that ran."""

    def __init__(
        self,
        edit: SourceEdit,
        old_sites: Mapping[str, Site],
        new_sites: Mapping[str, Site],
        ran_before: Collection[str],
        runs_now: Collection[str],
    ) -> None:
        self._edit = edit
        self._old_sites = old_sites
        self._new_sites = new_sites
        self._old_by_statement = _by_statement(old_sites.values(), edit.old)
        self._new_by_statement = _by_statement(new_sites.values(), edit.new)
        self.by_old_key = {key: pair for key, site in old_sites.items() if (pair := self._pair_of(site))}
        self._pair_substitutes(ran_before, runs_now)

    def new_names(self, old: Site) -> Mapping[str, str]:
        """Return the new names of the renamed variables that an old site sees."""
        statement = self._edit.old.statement_at(location_of_site(old))
        return self._edit.new_names(statement.scope) if statement else {}

    def reads_of(self, old: Site) -> set[str]:
        """Return the names that an old site reads, as the new side has them."""
        names = self.new_names(old)
        return {names.get(name, name) for name in _reads_of(old, self._edit.old)}

    def new_reads_of(self, new: Site) -> set[str]:
        return _reads_of(new, self._edit.new)

    def is_added(self, new: Site) -> bool:
        """Return whether a site of the new side is in a statement that the old side did not have so."""
        statement = self._edit.new.statement_at(location_of_site(new))
        if statement is None:
            return self._edit.new.has(new.file)
        before = self._edit.predecessor(statement)
        return before is None or not self._edit.says_the_same(before, statement)

    def _pair_of(self, old: Site) -> SitePair | None:
        edit = self._edit
        if not edit.old.has(old.file):
            return SitePair(self._new_sites.get(old.key, old))
        statement = edit.old.statement_at(location_of_site(old))
        if statement is None:
            return None
        if old.role == LEFT_AT_END:
            return self._pair_by_name(old, statement)
        partner = edit.partner(statement)
        if partner is None:
            return None
        is_edited = not edit.says_the_same(statement, partner)
        before = self._old_by_statement[statement, _sort_of(old)]
        after = self._new_by_statement[partner, _sort_of(old)]
        if len(before) == len(after):
            new = after[before.index(old)]
        elif is_edited and (after or old.column >= 0 or statement.texts != partner.texts):
            return None
        else:
            # The new side never got there, which shows as a difference in how often it ran.
            new = self._moved(old, partner)
        return SitePair(new, is_edited, statement.callee == partner.callee, statement.texts == partner.texts)

    def _moved(self, old: Site, partner: Statement) -> Site:
        location = self._edit.new_location(location_of_site(old)) or partner.location
        line = location.line or old.line
        return replace(old, file=str(location.path), cell=location.cell, line=line, last_line=line)

    def _pair_by_name(self, old: Site, statement: Statement) -> SitePair | None:
        """Pair what is left at the end by its name, whichever statement assigns it last."""
        name = self.new_names(old).get(old.names[0], old.names[0])
        partner = self._edit.partner(statement)
        scope = partner.scope if partner else self._edit.new_scope(old.file, statement.scope.name)
        named = [
            site for site in self._new_sites.values() if site.role == LEFT_AT_END and site.names == [name]
        ]
        for site in named:
            assignment = self._edit.new.statement_at(location_of_site(site))
            if assignment and assignment.scope is scope:
                return SitePair(site)
        # It may have moved into a main function, or out of one.
        namesakes = [
            site for site in self._old_sites.values() if (site.role, site.names) == (old.role, old.names)
        ]
        return SitePair(named[0]) if len(named) == len(namesakes) == 1 else None

    def _pair_substitutes(self, ran_before: Collection[str], runs_now: Collection[str]) -> None:
        """Pair a call whose partner no longer runs with an added one, as in a new branch of an `if`."""
        taken = {pair.new.key for pair in self.by_old_key.values()}
        silent = [
            key
            for key, pair in self.by_old_key.items()
            if pair.new.role == HANDED_OVER and key in ran_before and pair.new.key not in runs_now
        ]
        added = [key for key in runs_now if key in self._new_sites and key not in taken]
        added = [key for key in added if self.is_added(self._new_sites[key])]

        # An old and a new site may have one key, so each goes with whether it is the old one.
        sites = {(True, key): self._old_sites[key] for key in silent}
        sites |= {(False, key): self._new_sites[key] for key in added}
        names = {(True, key): frozenset(self.reads_of(self._old_sites[key])) for key in silent}
        names |= {(False, key): frozenset(self.new_reads_of(self._new_sites[key])) for key in added}
        pairs = likeliest_pairs(
            [(True, key) for key in silent],
            [(False, key) for key in added],
            trait=lambda side_and_key: _sort_of(sites[side_and_key]),
            words=names.__getitem__,
            score=lambda before, after: likeness(names[before], names[after]),
            least=LIKENESS_OF_A_SUBSTITUTE,
        )
        substitutes = {old_key: new_key for (_, old_key), (_, new_key) in pairs.items()}
        for key in silent:
            new = self.by_old_key[key].new
            if key in substitutes:
                self.by_old_key[key] = SitePair(
                    self._new_sites[substitutes[key]],
                    is_edited=True,
                    keeps_its_callee=False,
                    keeps_its_texts=False,
                )
            elif self._edit.change_at(location_of_site(new)):
                # The edit has put the call aside, which is the same as if it had removed it.
                del self.by_old_key[key]


def _sort_of(site: Site) -> tuple[str, int]:
    """Return what two sites share if they record in the same way: a print, a log and a write do not."""
    return site.role, min(site.column, 0)


def _by_statement(
    sites: Collection[Site], code: EditedCode
) -> dict[tuple[Statement | None, object], list[Site]]:
    grouped: dict[tuple[Statement | None, object], list[Site]] = defaultdict(list)
    for site in sorted(sites, key=lambda site: (site.line, site.column)):
        if code.has(site.file):
            grouped[code.statement_at(location_of_site(site)), _sort_of(site)].append(site)
    return grouped


def _reads_of(site: Site, code: EditedCode) -> set[str]:
    # A site that is found on the stack does not know its names.
    statement = code.statement_at(location_of_site(site)) if site.column < 0 else None
    reads = read_names(statement.node) if statement else site.reads
    return {name for name in reads if name.isidentifier() and name != "print"}
