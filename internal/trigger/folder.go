package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/objectstore"
	"tidemark/internal/value"
)

// maxFiles bounds the memory that a directory takes, here and in Redis.
const maxFiles = 500_000

// partialEndings are what uploaders call a file until they rename it.
var partialEndings = []string{".tmp", ".part", ".partial", ".filepart", ".crdownload", "._copying_"}

// FileChange says that a file is now at a version, or is gone if that is "".
type FileChange struct{ Path, Version string }

// FileVersion tells one content of a file from the next. Versions sort by the time of writing.
func FileVersion(info fs.FileInfo) string {
	return fmt.Sprintf("%s %d", value.TimeOf(info.ModTime()), info.Size())
}

// ObjectVersion is FileVersion for an object.
func ObjectVersion(object objectstore.Object) string {
	return fmt.Sprintf("%s %d %s", value.TimeOf(object.Modified), object.Size, object.Version)
}

// NoteFiles records changes to files, in order, and queues a run for each that the trigger is for.
func (m Machine) NoteFiles(changes []FileChange) {
	d := m.Definition
	for _, change := range changes {
		if m.files[change.Path] == change.Version {
			continue
		}
		if deleted := change.Version == ""; deleted && d.OnDeleted || !deleted && d.OnCreated {
			if m.room() <= 0 {
				return
			}
			m.queue(fileRun(change, d.Input != ""))
		}
		if m.files[change.Path] = change.Version; change.Version == "" {
			delete(m.files, change.Path)
		}
		m.fileChanges = append(m.fileChanges, change)
	}
}

func fileRun(change FileChange, isInput bool) Run {
	switch {
	case change.Version == "":
		return Run{Cause: fmt.Sprintf("deleted %q", change.Path)}
	case isInput:
		return Run{Cause: "created", Work: Work{File: change.Path, Version: change.Version}}
	default:
		return Run{Cause: fmt.Sprintf("created %q", change.Path)}
	}
}

// folder polls a directory. Notifications would miss what other machines write to a mounted bucket or share.
type folder struct {
	definition *Definition
	store      *objectstore.Store // nil for a local directory, and until the first look
	lookAt     value.Time
	since      map[FileChange]value.Time // when each change not yet recorded was first seen
}

func newFolder(d *Definition) *folder { return &folder{definition: d} }

func (*folder) close() {}

func (f *folder) look(ctx context.Context, s *State, now value.Time) (func(Machine), error) {
	if now < f.lookAt {
		return nil, nil
	}
	f.lookAt = now + f.definition.Poll
	listing, err := f.list(ctx)
	if err != nil {
		f.since = nil
		return nil, fmt.Errorf("directory %s: %w", f.definition.Directory, err)
	}
	changes := f.steady(listing, s.files, now)
	return func(m Machine) { m.NoteFiles(changes) }, nil
}

// steady gives the differences between a listing and the files seen that have stood for long enough, oldest first.
// It goes by our own clock: a file's time may be that of its original, or come from another machine.
func (f *folder) steady(listing, seen map[string]string, now value.Time) (changes []FileChange) {
	since := map[FileChange]value.Time{}
	differs := func(change FileChange) {
		if since[change] = cmp.Or(f.since[change], now); now-since[change] >= f.definition.SteadyFor {
			changes = append(changes, change)
		}
	}
	for name, version := range listing {
		if version != "" && seen[name] != version {
			differs(FileChange{name, version})
		}
	}
	for name := range seen {
		if _, found := listing[name]; !found && f.matches(name) {
			differs(FileChange{Path: name})
		}
	}
	f.since = since
	slices.SortFunc(changes, func(a, b FileChange) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Path, b.Path))
	})
	return changes
}

// list gives the version of each file that the trigger is for, or "" if nothing has been written to it yet.
func (f *folder) list(ctx context.Context) (map[string]string, error) {
	d, listing := f.definition, map[string]string{}
	if d.Storage != nil {
		return listing, f.addObjects(ctx, listing)
	}
	err := fs.WalkDir(os.DirFS(d.Directory), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == ".":
			return err
		case entry.IsDir() && (hidden(name) || !strings.HasPrefix(name+"/", d.Prefix) && !strings.HasPrefix(d.Prefix, name+"/")):
			return fs.SkipDir
		case err == nil && !entry.IsDir() && f.matches(name):
			err = f.addFile(listing, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return cmp.Or(err, ctx.Err())
	})
	return listing, err
}

func (f *folder) addFile(listing map[string]string, name string) error {
	info, err := os.Stat(filepath.Join(f.definition.Directory, name))
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.add(listing, name, info.Size(), FileVersion(info))
}

func (f *folder) addObjects(ctx context.Context, listing map[string]string) (err error) {
	if f.store == nil {
		if f.store, err = objectstore.Open(*f.definition.Storage); err != nil {
			return err
		}
	}
	objects, err := f.store.List(ctx, f.definition.Prefix)
	for _, object := range objects {
		folders := strings.Split(object.Name, "/")
		if err == nil && f.matches(object.Name) && !slices.ContainsFunc(folders[:len(folders)-1], hidden) {
			err = f.add(listing, object.Name, object.Size, ObjectVersion(object))
		}
	}
	return err
}

func (f *folder) add(listing map[string]string, name string, size int64, version string) error {
	if len(listing) == maxFiles {
		return fmt.Errorf("it has over %d matching files; move old ones away, or narrow the prefix", maxFiles)
	}
	// An empty file with nothing to feed is a marker, such as done.flag.
	if listing[name] = ""; size > 0 || f.definition.Input == "" {
		listing[name] = version
	}
	return nil
}

func (f *folder) matches(name string) bool {
	d, lower := f.definition, strings.ToLower(name)
	if !strings.HasPrefix(name, d.Prefix) || !strings.HasSuffix(lower, strings.ToLower(d.Suffix)) {
		return false
	}
	askedFor := d.Suffix != "" && strings.EqualFold(path.Base(name), d.Suffix)
	return askedFor || !hidden(name) && !slices.Contains(partialEndings, path.Ext(lower))
}

// hidden is true of the working files of rsync, Spark, Office and the like.
func hidden(name string) bool {
	base := path.Base(name)
	return strings.ContainsAny(base[:1], "._~") || base == "lost+found"
}
