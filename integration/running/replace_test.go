package running

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

const replaceFrom, replaceTo = "2026-01-01T00:00:10Z", "2026-01-01T00:00:30Z"

func TestReplaceRemovesOnlyWhatTheQueryNoLongerGivesInItsRange(t *testing.T) {
	t.Parallel()
	for name, output := range map[string]string{
		"hash":   "{redis: {prefix: NAME, id: [deviceId, windowEnd], changes: NAME-changes}}",
		"json":   "{redis: {prefix: NAME, type: json, id: [windowEnd, deviceId], changes: NAME-changes}}",
		"merged": "{redis: {prefix: NAME, id: [deviceId, windowEnd], merge: true, changes: NAME-changes}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, fleet.Settings{Output: output})
			j.Produce(append(j.Next(5000), j.Closing()...)...)
			run := func(flags ...string) {
				if printed, code := j.Command("run", append(flags, "--listen", "127.0.0.1:0")...); code != 0 {
					t.Fatal(printed)
				}
			}
			run("--until-end")
			want, stale := j.Expected(), ""
			all := len(want)
			maps.DeleteFunc(want, func(key string, row map[string]string) bool {
				n, _ := strconv.Atoi(row["n"])
				end := row["windowEnd"][:19] + "Z"
				if end <= replaceFrom || end > replaceTo || n > 25 {
					return false
				}
				stale = key
				return true
			})
			removed := all - len(want)
			if name == "merged" {
				testbed.Check(t, j.Redis.HSet(t.Context(), stale, "note", "of another job").Err())
				row := j.Expected()[stale]
				want[stale] = map[string]string{"note": "of another job", "deviceId": row["deviceId"], "windowEnd": row["windowEnd"]}
			}

			j.Settings.Query = fleet.Query + " HAVING COUNT(*) > 25"
			j.Save()
			run("--from", replaceFrom, "--to", replaceTo, "--replace")
			if name != "json" {
				j.CheckAgainst(want)
			} else if left := len(j.Redis.Keys(t.Context(), j.Name+":*").Val()); left != len(want) {
				t.Errorf("%d documents are left, not %d", left, len(want))
			}
			changes, err := j.Stream(j.Name + "-changes")
			deletions := 0
			for _, change := range changes {
				if change["op"] == "delete" {
					deletions++
				}
			}
			if err != nil || removed < 10 || deletions != removed {
				t.Errorf("%d deletions of %d: %v", deletions, removed, err)
			}
		})
	}
}

func TestReplaceIsRefusedWhereItCouldRemoveTheWrongThing(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	j.Produce(j.Next(100)...)
	if other := testbed.Processor(t, nil, "run", copyOf(t, j, "name: "+j.Name, "name: other"), "--until-end"); j.Exit(other) != 0 {
		t.Fatal(other.Log())
	}
	for want, output := range map[string]string{
		"job other has written": "",
		"it appends":            "{redis: {type: stream}}",
		"System.Timestamp()":    "{redis: {id: deviceId}}",
		"only Redis hashes":     "{redis: {type: sorted_set, member: deviceId, score: n}}",
	} {
		j.Settings.Output = output
		j.Save()
		if printed, code := j.Command("run", "--from", replaceFrom, "--to", replaceTo, "--replace"); code != 1 || !strings.Contains(printed, want) {
			t.Errorf("want %q, got %d: %s", want, code, printed)
		}
	}
}
