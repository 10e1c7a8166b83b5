package monitor

import (
	"math"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tidemark/internal/app"
	"tidemark/internal/record"
	"tidemark/internal/stream"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// collector makes the job's metrics at each scrape.
//
// Counters belong to the process: they keep what a task counted after it has left, so they never fall.
// Gauges of a task or partition come from its owner alone, so that summing over instances counts each once.
type collector struct{ server *Server }

// Describe implements prometheus.Collector. It names nothing, as the set depends on the plan.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, out := c.server.current(), scrape{metrics: metrics}
	totals := s.totals()
	out.process(&s, &totals)
	for i, input := range s.plan.Inputs {
		out.with("input", input.Alias).input(&totals.Stats.Inputs[i])
	}
	for _, operator := range totals.Stats.Operators {
		out.with("step", operator.Name).operator(operator)
	}
	for _, output := range totals.Outputs {
		out.with("output", output.Name).output(output)
	}
	for name, count := range s.referenceErrors() {
		out.with("input", name).counter("reference_refresh_errors_total", "Refreshes of reference data that failed.", count)
	}
	if s.run != nil {
		out.tasks(&s)
		out.revision(s.revisionStatus())
	}
}

// scrape sends metrics that have some labels in common.
type scrape struct {
	metrics       chan<- prometheus.Metric
	labels, texts []string
}

func (s scrape) with(label, text string) scrape {
	n := len(s.labels)
	return scrape{s.metrics, append(s.labels[:n:n], label), append(s.texts[:n:n], text)}
}

func (s scrape) send(name, help string, kind prometheus.ValueType, number float64) {
	description := prometheus.NewDesc("tidemark_"+name, help, s.labels, nil)
	metric, err := prometheus.NewConstMetric(description, kind, number, s.texts...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(description, err)
	}
	s.metrics <- metric
}

func (s scrape) counter(name, help string, count uint64) {
	s.send(name, help, prometheus.CounterValue, float64(count))
}

func (s scrape) gauge(name, help string, number float64) {
	s.send(name, help, prometheus.GaugeValue, number)
}

func (s scrape) flag(name, help string, set bool) {
	number := 0.0
	if set {
		number = 1
	}
	s.gauge(name, help, number)
}

func (s scrape) process(of *target, totals *task.Status) {
	for i, count := range totals.DeadLetters() {
		s.with("reason", string(record.Reasons[i])).counter("dead_letters_total", "Records and rows set aside.", count)
	}
	s.counter("retries_total", "Calls to Kafka or Redis that failed and were repeated.", totals.Retries)
	s.counter("restores_total", "Times that a task went back to its checkpoint without moving.", totals.Restores)
	s.gauge("cpu_limit_cores", "Cores that the process may use.", float64(runtime.GOMAXPROCS(0)))
	s.gauge("memory_live_bytes", "Heap that survived the last collection.", float64(app.LiveMemory()))
	s.gauge("spilled_bytes", "Local disk that spilled state takes.", float64(app.SpilledBytes()))
	if limit := app.MemoryLimit(); limit > 0 {
		s.gauge("memory_limit_bytes", "The memory limit.", float64(limit))
	}
	s.gauge("checkpoint_interval_seconds", "The checkpoint_interval setting.", of.job.CheckpointInterval.Seconds())
	s.gauge("watermark_allowance_seconds", "Watermark delay that event_ordering accounts for.", of.allowance().Seconds())
}

func (s scrape) input(stats *stream.InputStats) {
	s.counter("input_messages_total", "Kafka records read.", stats.Messages)
	s.counter("input_bytes_total", "Bytes of record values read.", stats.Bytes)
	s.counter("input_events_total", "Events decoded.", stats.Events)
	s.counter("input_tombstones_total", "Records with no value, which are skipped.", stats.Tombstones)
	s.counter("input_decoding_errors_total", "Records and events that could not be decoded.", stats.SetAsideFor(record.Undecodable))
	s.counter("behind_quiet_events_total", "Events that came after a quiet partition's time had moved past them.", stats.BehindQuiet)
	s.counter("revised_events_total", "Events behind the watermark that kept their own time and revised results.", stats.Revised)
	adjusted, dropped := s.with("action", "adjusted"), s.with("action", "dropped")
	dropped.counter("early_events_total", "Events stamped over 5 minutes ahead.", stats.SetAsideFor(record.Early))
	const late, outOfOrder = "Events past late_arrival.", "Events past out_of_order."
	adjusted.counter("late_events_total", late, stats.AdjustedLate)
	dropped.counter("late_events_total", late, stats.SetAsideFor(record.Late))
	adjusted.counter("out_of_order_events_total", outOfOrder, stats.AdjustedOutOfOrder)
	dropped.counter("out_of_order_events_total", outOfOrder, stats.SetAsideFor(record.OutOfOrder))
}

func (s scrape) operator(stats stream.OperatorStats) {
	s.counter("step_rows_total", "Rows that a step gave.", stats.Rows)
	s.counter("step_errors_total", "Rows on which a step's expression failed.", stats.Errors)
	s.gauge("step_state_bytes", "Estimated size of a step's state.", float64(stats.StateBytes))
}

func (s scrape) output(status task.OutputStatus) {
	s.counter("output_events_total", "Rows written.", status.Written)
	s.counter("output_conversion_errors_total", "Rows that an output could not take.", status.Rejected)
}

func (s scrape) tasks(of *target) {
	ends, err := of.logEnds.get()
	statuses, now := of.run.Statuses(), time.Now()
	s.flag("kafka_up", "Whether the brokers said where the partitions end.", err == nil)
	s.gauge("tasks", "Tasks on this instance; 0 on a standby.", float64(len(statuses)))
	for _, status := range statuses {
		task := s.with("task", status.Task)
		task.task(&status, now)
		for _, partition := range status.Partitions {
			input := task.with("input", partition.Input)
			if partition.Topic != "" {
				input = input.with("topic", partition.Topic)
			}
			input.with("partition", strconv.Itoa(int(partition.Partition))).partition(&status, partition, ends)
		}
	}
}

func (s scrape) task(status *task.Status, now time.Time) {
	blocked := status.Phase == task.Blocked
	s.flag("task_restoring", "Whether a task is loading its checkpoint or replaying.", status.Phase == task.Restoring)
	s.flag("task_blocked", "Whether a task is stopped at a row that cannot be written.", blocked)
	s.flag("task_waiting", "Whether a task is waiting out an outage.", status.Problem != "" && !blocked)
	s.flag("task_throttled", "Whether a Kafka quota is holding a task's reads back.", status.Throttled)
	const help = "The clock less a task's watermark; +Inf until every partition is heard from."
	if delay, known := delayOf(status.Watermark, now); known {
		s.gauge("watermark_delay_seconds", help, delay.Seconds())
	} else if status.Watermark < 0 && status.Phase != task.Restoring {
		s.gauge("watermark_delay_seconds", help, math.Inf(1))
	}
	if !status.CheckpointAt.IsZero() {
		s.gauge("checkpoint_age_seconds", "Time since a task's stored state was up to date.", now.Sub(status.CheckpointAt).Seconds())
		s.gauge("checkpoint_size_bytes", "Size of a task's last checkpoint.", float64(status.CheckpointBytes))
		s.gauge("checkpoint_duration_seconds", "Time that a task's last checkpoint took.", status.CheckpointTook.Seconds())
	}
}

func (s scrape) partition(status *task.Status, partition task.PartitionStatus, ends app.Ends) {
	s.gauge("backlog_messages", "Offsets of a partition that are still to be read.", float64(ends.Backlog(partition)))
	s.gauge("partition_offset", "The offset of a partition that is read next.", float64(partition.Next))
	s.flag("partition_holding", "Whether a partition keeps its task's time behind its other partitions.", status.HoldsBack(partition))
}

// delayOf gives how far a watermark is behind the clock, unless it has not started or has ended.
func delayOf(watermark value.Time, now time.Time) (delay time.Duration, known bool) {
	if watermark < 0 || !watermark.Valid() {
		return 0, false
	}
	return max(now.Sub(watermark.Go()), 0), true
}

// allowance is how far the watermark of a healthy job may trail the clock.
func (s *target) allowance() time.Duration {
	switch ordering := s.job.Ordering; {
	case ordering == nil:
		return 0
	case ordering.LateArrival == value.Never:
		return ordering.OutOfOrder.Duration()
	default:
		return max(ordering.OutOfOrder, ordering.LateArrival).Duration()
	}
}
