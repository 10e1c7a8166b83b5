package advice

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"tidemark/internal/job"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/stream"
)

const producerStampNote = `
Arrival times here are set by the producers, so time spent on the way to Kafka does not show under late_arrival.
Allow for it, or set message.timestamp.type=LogAppendTime on the topic.
`

// Report prints the advice that a sample gives. Current and canRevise are as for Of.
func (s *Sample) Report(w io.Writer, current *job.Ordering, canRevise bool) error {
	var all stream.InputStats
	for i := range s.Inputs {
		all.Add(&s.Inputs[i])
	}
	advice := Of(s.Inputs, current, canRevise)
	switch {
	case advice == nil && s.Unusable == nil:
		return errors.New("the topics hold no events to learn from; ask again once some have arrived")
	case advice == nil:
		return fmt.Errorf("none of the last %d records has a usable time; %s", all.Messages, s.example())
	}
	fmt.Fprintf(w, "Sampled the last %d records of %d partitions.\n", all.Messages, s.Partitions)
	if s.Unusable != nil {
		unusable := all.SetAsideFor(record.Undecodable) + all.SetAsideFor(record.NoTimestamp) + all.SetAsideFor(record.Early)
		fmt.Fprintf(w, "%d would be set aside under any setting; %s\n", unusable, s.example())
	}
	for _, table := range advice.Tables {
		if err := table.print(w); err != nil {
			return err
		}
	}
	if s.ProducerStamped {
		fmt.Fprint(w, producerStampNote)
	}
	_, err := fmt.Fprintf(w, "\nFor the job file:\n\n%s", advice.Block)
	return err
}

func (s *Sample) example() string {
	letter := s.Unusable
	return fmt.Sprintf("for example offset %d in partition %d of %s: %s", letter.Offset, letter.Partition, letter.Origin, letters.Printable(letter.Detail))
}

func (t *Table) print(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintf(columns, "\n%s\tevents past it\tdelay (%s)\n", t.Setting, t.Delays)
	for _, choice := range t.Choices {
		var marks []string
		if choice.Current {
			marks = append(marks, "<- current")
		}
		if choice.Advised {
			marks = append(marks, "<- advised")
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\n", choice.Value, choice.Caught, strings.TrimSpace(fmt.Sprintf("%-9s%s", choice.Delay, strings.Join(marks, " "))))
	}
	return columns.Flush()
}
