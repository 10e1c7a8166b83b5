// Package objectstore keeps whole files, called objects, in a directory, an S3 bucket or an Azure Blob container.
//
// Each call makes one attempt. An error that time cannot cure is marked by retry.Permanent, and no error holds a secret.
package objectstore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tidemark/internal/retry"
)

// Object describes a stored object.
type Object struct {
	Name     string // below the store's URL, with / between its parts
	Size     int64
	Modified time.Time // by the store's clock
	Version  string    // changes when the object is replaced
}

// service is one kind of storage. Its keys are whole: they include the path of the store's URL.
type service interface {
	put(ctx context.Context, key string, content io.Reader, size int64) error // size is -1 if unknown
	open(ctx context.Context, key string) (io.ReadCloser, error)
	openPart(ctx context.Context, key string, offset, size int64) (io.ReadCloser, error)
	list(ctx context.Context, prefix string) ([]Object, error)
	remove(ctx context.Context, key string) error
	// explain rewrites one of the service's own errors, and marks it if it is permanent.
	explain(err error) error
}

// Store is the objects below one URL. It is safe for concurrent use, and needs no closing.
type Store struct {
	url, root string // both end in /, or root is empty
	service   service
}

// Open checks the options and reaches no server.
func Open(options Options) (*Store, error) {
	at, err := ParseURL(options.URL)
	if err != nil {
		return nil, retry.Permanent(err)
	}
	s := &Store{url: strings.TrimSuffix(options.URL, "/") + "/"}
	if at.Scheme != File && at.Path != "" {
		s.root = at.Path + "/"
	}
	switch at.Scheme {
	case File:
		s.service = newDirectory(at.Path, options.Shared)
	case S3:
		s.service, err = newBucket(at.Bucket, options.Access)
	case Azure:
		s.service, err = newContainer(at.Bucket, options.Access)
	}
	if err != nil {
		return nil, retry.Permanent(fmt.Errorf("%s: %w", options.URL, err))
	}
	return s, nil
}

// URL says where the named object is, for messages.
func (s *Store) URL(name string) string { return s.url + name }

// Put stores an object, in place of any of that name. A reader sees the whole of it or none.
func (s *Store) Put(ctx context.Context, name string, content []byte) error {
	return s.on(name, "writing", func(key string) error {
		return s.service.put(ctx, key, bytes.NewReader(content), int64(len(content)))
	})
}

// PutFrom is Put for content that need not fit in memory. If the reader fails, nothing is stored.
func (s *Store) PutFrom(ctx context.Context, name string, content io.Reader) error {
	from := &source{Reader: content}
	err := s.on(name, "writing", func(key string) error { return s.service.put(ctx, key, from, -1) })
	return cmp.Or(from.err, err)
}

// source keeps a reader's error from the S3 client, which takes io.ErrUnexpectedEOF for the end of the content.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err, err = err, context.Canceled
	}
	return n, err
}

// Get reads an object. If there is none the error is [fs.ErrNotExist], which it is not for a missing bucket or container.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	content, err := s.Reader(ctx, name)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// GetPart fills part, which must not be empty, with an object's bytes from an offset.
func (s *Store) GetPart(ctx context.Context, name string, part []byte, offset int) error {
	return s.on(name, "reading", func(key string) error {
		content, err := s.service.openPart(ctx, key, int64(offset), int64(len(part)))
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.ReadFull(content, part)
		return err
	})
}

// Reader is Get for an object that need not fit in memory.
func (s *Store) Reader(ctx context.Context, name string) (io.ReadCloser, error) {
	r := &reader{store: s, name: name}
	err := s.on(name, "reading", func(key string) (err error) {
		r.ReadCloser, err = s.service.open(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

type reader struct {
	io.ReadCloser
	store *Store
	name  string
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, r.store.failed("reading", r.name, err)
}

// List gives the objects whose names start with the prefix, at any depth, in order of name.
func (s *Store) List(ctx context.Context, prefix string) ([]Object, error) {
	if !fs.ValidPath(prefix + "x") {
		return nil, s.failed("listing", prefix, errBadName)
	}
	objects, err := s.service.list(ctx, s.root+prefix)
	if err != nil {
		return nil, s.failed("listing", prefix, err)
	}
	for i := range objects {
		objects[i].Name = strings.TrimPrefix(objects[i].Name, s.root)
	}
	// Consoles make an empty object that ends in / to stand for a folder.
	objects = slices.DeleteFunc(objects, func(o Object) bool { return !fs.ValidPath(o.Name) })
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Name, b.Name) })
	return objects, nil
}

// Delete removes an object, if it is there.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.on(name, "deleting", func(key string) error { return s.service.remove(ctx, key) }); !IsMissing(err) {
		return err
	}
	return nil
}

// on keeps a name from reaching outside the store's URL.
func (s *Store) on(name, doing string, do func(key string) error) error {
	if !fs.ValidPath(name) || name == "." {
		return s.failed(doing, name, errBadName)
	}
	return s.failed(doing, name, do(s.root+name))
}

func (s *Store) failed(doing, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, s.URL(name), s.service.explain(err))
}
