package monitor

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/plan/explain"
	"tidemark/internal/sink"
	"tidemark/internal/task"
)

const shownResults = 6

// overview is all that the page shows. page/types.js describes it to the scripts.
type overview struct {
	Job      string    `json:"job"`
	Instance string    `json:"instance"`
	At       time.Time `json:"at"`
	Verdict  *verdict  `json:"verdict"`
	Notices  []string  `json:"notices,omitempty"`

	Points     []point         `json:"points,omitempty"`
	Steps      []stepView      `json:"steps,omitempty"`
	Tasks      []taskView      `json:"tasks,omitempty"`
	Partitions []partitionView `json:"partitions,omitempty"`
	Outputs    []outputView    `json:"outputs,omitempty"`
	Letters    []letters.Shown `json:"letters,omitempty"`
	Advice     *advice.Advice  `json:"advice,omitempty"`
	Runs       []TriggerRun    `json:"runs,omitempty"`
}

type stepView struct {
	Name       string   `json:"name"`
	Details    []string `json:"details"`
	Sources    []int    `json:"sources"`
	Rate       float64  `json:"rate"`
	Errors     uint64   `json:"errors"`
	StateBytes int      `json:"stateBytes"`
}

type taskView struct {
	Name            task.TaskID `json:"name"`
	Owner           string      `json:"owner"`
	State           string      `json:"state"`
	CheckpointAt    time.Time   `json:"checkpointAt,omitzero"`
	CheckpointBytes int         `json:"checkpointBytes"`
}

type partitionView struct {
	Input     string   `json:"input"`
	Partition int32    `json:"partition"`
	Task      int      `json:"task"` // indexes Tasks
	Backlog   int64    `json:"backlog"`
	Watermark string   `json:"watermark"`
	Delay     *float64 `json:"delay"`
	Holding   bool     `json:"holding"`
}

type outputView struct {
	Name    string   `json:"name"`
	Written uint64   `json:"written"`
	Rows    [][]cell `json:"rows"`
}

type cell struct {
	Column string `json:"column"`
	Text   string `json:"text"`
}

func newOverview(of *subject, h *history) overview {
	o := overview{Instance: kafkaconn.ClientID(), At: time.Now()}
	if of.job == nil {
		o.Verdict = &verdict{waiting, "Starting", "The instance is connecting to Kafka and Redis."}
		return o
	}
	var stored []sink.StoredLetter
	var lettersErr error
	var asking sync.WaitGroup
	asking.Go(func() { stored, lettersErr = of.letters.get() })
	// The runs come from the same Redis as the letters, whose error says when it is away.
	asking.Go(func() { o.Runs, _ = of.triggers.get() })
	s := takeSurvey(of)
	asking.Wait()
	s.redisErr = cmp.Or(s.redisErr, lettersErr)
	o.Job, o.Points = of.job.Name, h.record(s)
	o.Verdict, o.Steps, o.Outputs = s.judge(o.Runs), s.stepViews(), s.outputViews()
	o.Tasks, o.Partitions = s.taskViews(), s.partitionViews()
	o.Advice = advice.Of(s.totals.Stats.Inputs, of.job.Ordering)
	for _, one := range s.tasks {
		o.Notices = task.MergeNotices(o.Notices, one.Notices)
	}
	for i := range stored {
		o.Letters = append(o.Letters, letters.Show(&stored[i]))
	}
	return o
}

func (s *survey) stepViews() (views []stepView) {
	for i, op := range s.plan.Operators {
		stats := s.totals.Stats.Operators[i]
		view := stepView{
			Name: stats.Name, Details: append([]string{}, explain.Details(op)...), Sources: []int{},
			Rate: s.rates[firstStep+i], Errors: stats.Errors, StateBytes: stats.StateBytes,
		}
		for _, source := range op.Base().Sources {
			view.Sources = append(view.Sources, slices.Index(s.plan.Operators, source))
		}
		views = append(views, view)
	}
	return views
}

func (s *survey) taskViews() (views []taskView) {
	for _, one := range s.tasks {
		state := string(one.Phase)
		switch {
		case one.owner == "" && s.redisErr != nil:
			state = "unknown"
		case one.owner == "":
			state = "no owner"
		case one.Problem != "" && one.Phase != task.Blocked:
			state = "retrying"
		}
		views = append(views, taskView{one.Task, one.owner, state, one.CheckpointAt, one.CheckpointBytes})
	}
	return views
}

func (s *survey) partitionViews() (views []partitionView) {
	slowest, _ := s.slowest(s.tasks)
	for t, one := range s.tasks {
		for _, partition := range one.Partitions {
			views = append(views, partitionView{
				Input: partition.Input, Partition: partition.Partition, Task: t, Backlog: s.ends.Backlog(partition),
				Watermark: task.DescribeWatermark(partition.Watermark), Delay: s.secondsBehind(partition.Watermark),
				Holding: slowest != nil && partition.Holding && partition.Watermark == slowest.Watermark,
			})
		}
	}
	slices.SortFunc(views, func(a, b partitionView) int {
		return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Partition, b.Partition))
	})
	return views
}

// outputViews takes the tasks' latest rows in turn, newest first.
func (s *survey) outputViews() (views []outputView) {
	for i, output := range s.totals.Outputs {
		view := outputView{Name: output.Name, Written: output.Written, Rows: [][]cell{}}
		for age := 1; age <= shownResults; age++ {
			for _, task := range s.tasks {
				if i < len(task.Outputs) && age <= len(task.Outputs[i].Latest) && len(view.Rows) < shownResults {
					latest := task.Outputs[i].Latest
					view.Rows = append(view.Rows, cellsOf(latest[len(latest)-age]))
				}
			}
		}
		views = append(views, view)
	}
	return views
}

// cellsOf splits a JSON object here, because a browser would reorder its columns and round its large integers.
func cellsOf(row string) []cell {
	cells, decoder := []cell{}, json.NewDecoder(strings.NewReader(row))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		key, _ := decoder.Token()
		var raw json.RawMessage
		if err = decoder.Decode(&raw); err == nil {
			column, _ := key.(string)
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // takes the quotes off a string, and leaves the rest as it is
			cells = append(cells, cell{letters.Excerpt(column), letters.Excerpt(text)})
		}
	}
	return cells
}
