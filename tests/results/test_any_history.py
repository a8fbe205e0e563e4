"""Whatever was edited, added, deleted and run before, the results in use are those of a
fresh folder.
"""

import itertools
import shutil

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from bids_app.results.places import group_places, run_place, subject_places
from bids_app.results.records import read_results
from tests.builders import contents

# The last is a newcomer.
PEOPLE = st.sampled_from([f"sub-{number}" for number in (0, 1, 2, 3, 12)])
RUNS = st.sampled_from(["", "_run-2"])
DENOISING = st.sampled_from(
    [[], ["--confounds", "9P"], ["--min-time", 170], ["--fd-threshold", 0]]
)
ANALYSIS = st.sampled_from(
    [(), ("--random-seed", 1), ("--target", "sex"), ("--participant-label", *range(11))]
)
OWN_FILES = st.sampled_from(
    [
        "group/notes.txt",
        "group/classification/target-diagnosis/figure.png",
        "sub-0/edits/sub-0_desc-biotype_dseg.nii.gz",
        "sub-1/func/sub-1_task-rest_desc-mine_bold.json",
    ]
)


def in_use(out, root):
    """The bytes of every current result, for the people who are still in `root`."""
    places = group_places(out)
    for folder in root.glob("sub-*"):
        written = subject_places(out, folder.name.removeprefix("sub-"))
        places += [run_place(out, entities) for entities in written.runs] + list(
            written.lesions
        )
    current = [result for result in read_results(places) if not result.why_outdated]
    return {
        str(result.place): {name: (out / name).read_bytes() for name in result.paths}
        for result in current
    }


def test_results_equal_those_of_a_fresh_folder_and_the_users_files_survive(
    make_study, tmp_path
):
    folders, seeds = (
        (tmp_path / str(number) for number in itertools.count()),
        itertools.count(100),
    )
    seen = {"compared": 0, "outdated": 0}

    class History(RuleBasedStateMachine):
        @initialize()
        def first_run(self):
            self.study, self.own_files, self.analyses = (
                make_study(next(folders), people=12),
                set(),
                {},
            )
            self.save_table()
            self.study.mask("sub-0", 1)
            self.study.participant("--no-reports")
            self.run_group(())

        def save_table(self):
            self.study.save_table(
                sex=["FM"[int(person[4:]) // 2 % 2] for person in self.study.diagnoses]
            )

        def run_group(self, options):
            self.analyses[
                "target-sex" if "--target" in options else "target-diagnosis"
            ] = options
            return self.study.group(*options)

        @rule(person=PEOPLE, run=RUNS)
        def add_or_replace_a_run(self, person, run):
            self.study.scan(person, next(seeds), run)

        @rule(
            person=PEOPLE,
            ending=st.sampled_from(["*run-2*", "*confounds*", "*lesion*", None]),
        )
        def delete(self, person, ending):
            if ending is None:
                shutil.rmtree(self.study.root / person, ignore_errors=True)
            for path in (self.study.root / person).glob(f"*/{ending}"):
                path.unlink()

        @rule(person=PEOPLE)
        def damage_a_run(self, person):
            for path in sorted((self.study.root / person).glob("func/*bold.nii"))[:1]:
                path.write_bytes(path.read_bytes()[:9000])

        @rule(person=PEOPLE, parcel=st.integers(1, 5))
        def draw_a_mask(self, person, parcel):
            self.study.mask(person, parcel)

        @rule(person=PEOPLE, label=st.sampled_from(["case", "control", None, "no row"]))
        def edit_the_table(self, person, label):
            self.study.diagnoses[person] = label
            if label == "no row":
                del self.study.diagnoses[person]
            self.save_table()

        @rule(name=OWN_FILES)
        def keep_a_file_of_ones_own(self, name):
            (self.study.out / name).parent.mkdir(parents=True, exist_ok=True)
            (self.study.out / name).write_text("{}")
            self.own_files.add(name)

        @rule(denoising=DENOISING, person=PEOPLE)
        def process_one_person(self, denoising, person):
            self.study.participant(
                "--no-reports", "--participant-label", person, *denoising
            )

        @rule(person=PEOPLE)
        def analyse_after_a_run_has_changed(self, person):
            """With no participant level in between."""
            for path in (self.study.root / person).glob("func/*bold.nii"):
                path.write_bytes(path.read_bytes()[:-4] + next(seeds).to_bytes(4))
            if self.run_group(()).status == 0:
                assert person not in self.study.analysed

        @rule(denoising=DENOISING, analysis=ANALYSIS)
        def run_both_levels_and_compare(self, denoising, analysis):
            study, fresh = self.study, next(folders)
            statuses = [
                study.participant("--no-reports", *denoising, out=out).status
                for out in (study.out, fresh)
            ]
            statuses += [
                self.run_group(analysis).status,
                study.group(*analysis, out=fresh).status,
            ]
            assert statuses[0] == statuses[1] and statuses[2] == statuses[3]
            found = in_use(study.out, study.root)
            # An earlier analysis that is still shown must still hold.
            for target, options in self.analyses.items():
                if options != analysis and f"group/classification/{target}" in found:
                    study.group(*options, out=fresh)
            assert found == in_use(fresh, study.root)
            assert self.own_files <= contents(study.out).keys()
            seen["compared"] += any(place.startswith("group") for place in found)
            seen["outdated"] += any(study.out.rglob("*OUTDATED.txt"))

        def teardown(self):
            self.run_both_levels_and_compare([], ())

    run_state_machine_as_test(
        History,
        settings=settings(
            max_examples=8, stateful_step_count=12, phases=[Phase.generate]
        ),
    )
    assert seen["compared"] >= 5 and seen["outdated"] >= 2, seen
