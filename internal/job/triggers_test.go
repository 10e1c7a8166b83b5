package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/value"
)

func TestTriggerProblems(t *testing.T) {
	const tumbling = "type: tumbling, every: 1h, start: 2026-01-02, "
	for settings, want := range map[string]string{
		"every: 1h":                                        "needs type",
		"type: hourly":                                     "expected manual, schedule",
		"type: manual, every: 1h":                          `unknown key "every"`,
		"type: schedule":                                   "needs cron",
		"type: tumbling, every: 1h":                        "needs start",
		tumbling + "end: 2026-01-01":                       "later than start",
		tumbling + "depends_on: j":                         "JOB/TRIGGER",
		tumbling + "depends_on: fleet/t":                   "itself",
		tumbling + "depends_on: fleet/u":                   "no such trigger",
		"type: schedule, cron: 0 0 30 2 *":                 "never comes",
		"type: schedule, cron: 61 * * * *":                 "above maximum",
		"type: schedule, cron: TZ=UTC":                     "time_zone",
		"type: schedule, cron: '@every 1h'":                "tumbling",
		"type: schedule, cron: '@daily', time_zone: Local": "IANA",
		"type: schedule, cron: '@daily', at: 2030-01-01":   "beside at",
		"type: schedule, at: 01/02/2030":                   "year first",
		"type: storage, directory: d, suffix: '*.csv'":     "plain text",
		"type: storage, directory: d, input: inn":          "did you mean",
		"type: storage, directory: d, on: moved":           "created or deleted",
		"type: event, topic: e, when: a =":                 "triggers.t.when",
		"type: event, topic: e, from_field: a":             "both",
		"file: none.yaml":                                  "none.yaml",
	} {
		if _, err := Load(writeJob(t, jobWith("triggers: {t: {"+settings+"}}"))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", settings, err, want)
		}
	}
}

func TestTimesOfAScheduleAreInItsZone(t *testing.T) {
	want, _ := value.ParseTime("2030-07-01T07:00:00Z")
	for _, at := range []string{"2030-07-01 09:00", "2030-07-01T07:00:00Z", "2030-07-01T03:00:00-04:00"} {
		j := mustLoad(t, jobWith("triggers: {t: {type: schedule, time_zone: Europe/Berlin, at: '"+at+"'}}"))
		if got := j.Triggers[0].At; got != want {
			t.Errorf("%s is %s, want %s", at, got, want)
		}
	}
}

func TestSharedTrigger(t *testing.T) {
	t.Setenv("TIDEMARK_TRIGGER_TOKEN", "open")
	dir := t.TempDir()
	path := filepath.Join(dir, "drop.yaml")
	load := func(shared string) (*Job, error) {
		if err := os.WriteFile(path, []byte(shared), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(writeJob(t, jobWith("inputs: {in: {}}\ntriggers: {a: '"+path+"', b: {file: '"+path+"', input: in, retries: 9}}")))
	}
	j, err := load("type: storage\ndirectory: files\nretries: 5\n")
	if err != nil {
		t.Fatal(err)
	}
	if a, b := j.Triggers[0], j.Triggers[1]; a.Directory != filepath.Join(dir, "files") || a.Retries != 5 || b.Retries != 9 || b.Token != "open" {
		t.Errorf("got %+v", j.Triggers)
	}
	if _, err := load("type: storage\ndirectory: files\nretrys: 5\n"); err == nil || !strings.Contains(err.Error(), "drop.yaml:3") {
		t.Errorf("a slip in the shared file gave %v", err)
	}
}
