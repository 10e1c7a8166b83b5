// Package starter writes a first job file for a topic, from a sample of its records.
package starter

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"text/tabwriter"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/source/kafka"
)

// Options says which topic to sample.
type Options struct {
	Brokers  []string
	Login    Login
	Topic    string
	Format   string // "" for JSON, whether plain or from Debezium
	Registry string // the URL of a schema registry, or ""
	Records  int64  // of each partition
	Path     string // of the job file, for messages
	Log      *slog.Logger
}

// Draft samples the topic, tells report what it found, and gives the text of a job file.
func Draft(ctx context.Context, options Options, report io.Writer) (string, error) {
	cluster, err := options.Login.block(options.Brokers)
	if err != nil {
		return "", err
	}
	d := &draft{Options: options, kafka: cluster, ordering: calmOrdering}
	d.Format = cmp.Or(d.Format, "json")
	s, unusable, err := d.sample(ctx)
	if err == nil && options.Format == "" && s.isDebezium() {
		d.Format = "debezium"
		s, unusable, err = d.sample(ctx)
	}
	switch {
	case err != nil:
		return "", err
	case s.events == 0 && unusable.count == 0:
		return "", fmt.Errorf("topic %s holds no events to learn from; ask again once some have arrived", d.Topic)
	case s.events == 0:
		return "", fmt.Errorf("no record of %s can be read as %s: %s; the flags --format and --schema-registry give those settings", d.Topic, d.Format, unusable.first)
	}
	fmt.Fprintf(report, "Sampled %d events of %s, in the format %s.\n", s.events, d.Topic, d.Format)
	if unusable.count > 0 {
		fmt.Fprintf(report, "%d records could not be read, such as this one: %s\n", unusable.count, unusable.first)
	}
	if err := s.print(report); err != nil {
		return "", err
	}
	d.key, d.measure = s.keyField(), s.measureField()
	if d.time, d.timeForm = s.timeField(); d.time == nil {
		fmt.Fprintln(report, "\nNo field holds a time, so events take the time at which they reached Kafka.")
	} else if err := d.measureDisorder(ctx, report); err != nil {
		return "", err
	}
	_, err = d.prepare(d.text())
	return d.text(), err
}

// unusable counts the records that gave no event.
type unusable struct {
	count int
	first string
}

func (d *draft) sample(ctx context.Context) (s *Survey, bad unusable, err error) {
	j, err := job.Parse(d.Path, d.sampling())
	if err != nil {
		return nil, bad, err
	}
	s = new(Survey)
	collect := sink.Func(func(results *record.Results) error {
		for i := range results.Rows.Len() {
			s.Add(results.AppendFields(nil, i))
		}
		return nil
	})
	_, err = app.Preview{
		Last: d.Records, Log: d.Log, Output: func(string) sink.Sink { return collect },
		DeadLetter: func(letter record.DeadLetter) {
			bad.count, bad.first = bad.count+1, cmp.Or(bad.first, letters.Printable(letter.Detail))
		},
	}.Run(ctx, j)
	return s, bad, cmp.Or(err, context.Cause(ctx))
}

func (d *draft) prepare(text string) (*app.Prepared, error) {
	j, err := job.Parse(d.Path, text)
	if err != nil {
		return nil, err
	}
	return app.Prepare(j)
}

func (d *draft) measureDisorder(ctx context.Context, report io.Writer) error {
	prepared, err := d.prepare(d.text())
	if err != nil {
		return err
	}
	servers, err := app.ConnectKafka(ctx, prepared.Job, d.Log)
	if err != nil {
		return err
	}
	defer servers.Close()
	log := kafka.NewLog(prepared.Inputs(servers), d.Log)
	defer log.Close()
	sample, err := advice.Take(ctx, prepared.Plan, log, d.Records)
	if err != nil {
		return err
	}
	canRevise := app.CanRevise(prepared.Job)
	if advised := advice.Of(sample.Inputs, nil, canRevise); advised != nil {
		d.ordering = advised.Block
	}
	fmt.Fprintf(report, "\nAn event's time is %s. ", d.timeSQL())
	return sample.Report(report, nil, canRevise)
}

func (s *Survey) print(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, "\nfield\ttype\tevents\texample")
	for _, f := range s.Fields() {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%.60s\n", f.Name, f.Type, f.Share, f.Example)
	}
	return columns.Flush()
}
