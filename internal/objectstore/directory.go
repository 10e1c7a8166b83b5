package objectstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"tidemark/internal/retry"
)

// unfinished starts the name of a file that is still being written. Readers of data pass over names that start with a dot.
const unfinished = ".tidemark-unfinished-"

type directory struct {
	path              string
	fileMode, dirMode fs.FileMode
}

func newDirectory(path string, shared bool) directory {
	if shared {
		return directory{path, 0o666, 0o777}
	}
	return directory{path, 0o600, 0o700}
}

func (d directory) file(key string) string { return filepath.Join(d.path, filepath.FromSlash(key)) }

func (d directory) put(_ context.Context, key string, content io.Reader, _ int64) error {
	parent := filepath.Dir(d.file(key))
	if err := d.makeAll(parent); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(parent, unfinished+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, d.fileMode)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone if all went well
	if _, err = io.Copy(file, content); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), d.file(key)); err != nil {
		return err
	}
	return syncDir(parent)
}

// makeAll is os.MkdirAll, but what it makes outlasts a power cut.
func (d directory) makeAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := d.makeAll(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, d.dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some network file systems cannot sync a directory.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

func (d directory) open(_ context.Context, key string) (io.ReadCloser, error) {
	return os.Open(d.file(key))
}

func (d directory) openPart(_ context.Context, key string, offset, size int64) (io.ReadCloser, error) {
	file, err := os.Open(d.file(key))
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, size), file}, err
}

func (d directory) list(_ context.Context, prefix string) (objects []Object, err error) {
	root := os.DirFS(d.path)
	start := path.Dir(prefix + "x")
	err = fs.WalkDir(root, start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case name != start && !strings.HasPrefix(name, prefix) && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir() && strings.HasPrefix(name, prefix) && !strings.HasPrefix(entry.Name(), unfinished):
			var info fs.FileInfo
			if info, err = fs.Stat(root, name); err == nil && info.Mode().IsRegular() { // through a link, as Kubernetes mounts files
				objects = append(objects, Object{name, info.Size(), info.ModTime(), fmt.Sprint(info.ModTime().UnixNano(), "-", info.Size())})
			}
		}
		if IsMissing(err) {
			return nil
		}
		return err
	})
	return objects, err
}

func (d directory) remove(_ context.Context, key string) error { return os.Remove(d.file(key)) }

func (directory) explain(err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	switch errno {
	case syscall.ENOENT:
		return errMissing
	case syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENOTDIR, syscall.EISDIR, syscall.EEXIST, syscall.ENAMETOOLONG:
		return retry.Permanent(errno)
	}
	return errno
}
