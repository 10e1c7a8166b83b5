package files

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"strings"
	"time"

	"tidemark/internal/objectstore"
	"tidemark/internal/sink"
)

// Options is the settings of an output that writes files.
type Options struct {
	Storage                *objectstore.Options // only its URL is stored
	Format                 string               // one of Formats
	Path                   string               // the folder below the URL, with any {date} and {time}
	DateFormat, TimeFormat string
	Schema                 []Column

	// These decide where one file ends and the next begins, and not which rows there are.
	RollEvery time.Duration `json:"-"`
	RollSize  int64         `json:"-"`
}

var (
	_ sink.OwnServer = (*Options)(nil)
	_ sink.Forgetter = (*Options)(nil)
	_ sink.Fitter    = (*Options)(nil)
)

// Traits implements sink.Options.
func (o *Options) Traits() sink.Traits {
	traits := sink.Traits{Appends: true}
	for _, column := range o.Schema {
		traits.Columns = append(traits.Columns, column.Name)
	}
	return traits
}

// Destination implements sink.Options.
func (o *Options) Destination() string {
	return o.Format + " files in " + strings.TrimSuffix(strings.TrimSuffix(o.Storage.URL, "/")+"/"+o.Path, "/")
}

// Fit implements sink.Fitter.
func (o *Options) Fit(output sink.Output) error {
	_, err := o.layoutOf(output)
	return err
}

// Check implements sink.Options: the login must be able to write, list and delete.
func (o *Options) Check(ctx context.Context, servers sink.Servers, output sink.Output) error {
	store, probe := o.store(servers), stagingRoot+"probe-"+rand.Text()
	err := store.Put(ctx, probe, nil)
	if err == nil {
		_, err = store.List(ctx, probe)
	}
	if err == nil {
		err = store.Delete(ctx, probe)
	}
	if err != nil {
		return fmt.Errorf("output %s: %w", output.Name, err)
	}
	return nil
}

// Open implements sink.Options.
func (o *Options) Open(servers sink.Servers, output sink.Output, writer sink.Writer) (sink.Sink, error) {
	return o.newSink(o.store(servers), output, writer, servers.Log)
}

// Forget implements sink.Forgetter. It first writes out the files that a killed instance left open.
func (o *Options) Forget(ctx context.Context, servers sink.Servers, run string) error {
	return forget(ctx, o.store(servers), run)
}

func forget(ctx context.Context, store store, run string) error {
	objects, err := store.List(ctx, runFolder(run))
	if err != nil {
		return err
	}
	folders := map[string]bool{}
	for _, object := range objects {
		folders[path.Dir(object.Name)+"/"] = true
	}
	for folder := range folders {
		s := &fileSink{staging: staging{store: store, folder: folder, owner: rand.Text()}}
		if err := s.Finish(ctx); err != nil {
			return err
		}
		if err := s.staging.remove(ctx); err != nil {
			return err
		}
	}
	return nil
}

type connection struct{ *objectstore.Store }

func (connection) Close() {}

func (o *Options) store(servers sink.Servers) store { return servers.Own[o.Storage].(connection) }

// Connect implements sink.OwnServer.
func (o *Options) Connect(_ context.Context, servers sink.Servers) error {
	store, err := objectstore.Open(*o.Storage)
	if err == nil {
		servers.Own[o.Storage] = connection{store}
	}
	return err
}

// HideServer implements sink.OwnServer. The URL stays, since the rows of open files are staged there.
func (o *Options) HideServer() { o.Storage = &objectstore.Options{URL: o.Storage.URL} }

// RestoreServer implements sink.OwnServer.
func (o *Options) RestoreServer(now sink.Options) error {
	present, ok := now.(*Options)
	if !ok || present.Storage.URL != o.Storage.URL {
		return fmt.Errorf("wrote files to %s, which the job file no longer names", o.Storage.URL)
	}
	o.Storage, o.RollEvery, o.RollSize = present.Storage, present.RollEvery, present.RollSize
	return nil
}
