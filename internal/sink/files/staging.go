package files

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/objectstore"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
)

// store is the part of objectstore.Store that the sink uses.
type store interface {
	URL(name string) string
	Put(ctx context.Context, name string, content []byte) error
	PutFrom(ctx context.Context, name string, content io.Reader) error
	Get(ctx context.Context, name string) ([]byte, error)
	List(ctx context.Context, prefix string) ([]objectstore.Object, error)
	Delete(ctx context.Context, name string) error
}

// stagingRoot starts with _, so Spark, Hive, Athena and storage triggers pass over it.
const stagingRoot = "_tidemark/"

func runFolder(run string) string { return stagingRoot + url.QueryEscape(run) + "/" }

// The kinds of object in a staging folder. Each is named KIND EPOCH-OWNER-SERIAL, is written once, and sorts by age.
const (
	claimKind = "claim-"
	stateKind = "state-"
	pieceKind = "rows-"
)

const stateFormat = 1

// state is a stored format, as JSON.
type state struct {
	Format   int
	Position uint64 // the rows before it are in a file, in the pieces of Files, or rejected
	Files    []*openFile
}

// openFile is a file that readers may not have yet.
type openFile struct {
	Name   string
	Layout layout
	Opened time.Time
	Size   int64   // of its rows as they are staged
	Pieces []piece // which hold those rows, in order
	Closed bool    // it gets no more rows

	// tail holds the latest rows. The last piece has the first staged bytes of it, and is replaced as it grows, so
	// that a trickle of rows does not make a piece for each checkpoint.
	tail   []byte
	staged int
}

type piece struct {
	Name     string
	Checksum uint64
}

// staging is the folder that holds the state of one output of one task.
//
// Owners must agree on where each file ends, or a row could be in two. The store has no lock or transaction, but
// a listing shows every write that was finished before it. So an owner writes first and looks second:
//
//  1. A writes a state that closes a file at row 100. It then lists the folder, and goes on to write that file
//     only if its own claim is the latest.
//  2. B takes over. It writes a later claim, then lists the folder, and reads the latest state.
//  3. If A's listing came before B's claim, then A's state came before B's listing. So B too ends the file at row
//     100, and whichever of them writes it writes the same rows under the same name.
//  4. Otherwise A sees B's claim and stops. B may or may not have seen A's state, and either is right, since no
//     reader has had that file. B acts only on a state that it has saved itself, which outranks any of A's.
//
// This is Paxos, with the store as its one acceptor.
type staging struct {
	store         store
	folder, owner string

	ballot string // EPOCH-OWNER, once a claim may have been written
	serial uint64
}

func (s *staging) newName(kind string) string {
	s.serial++
	return fmt.Sprintf("%s%s-%012d", kind, s.ballot, s.serial)
}

func (s *staging) list(ctx context.Context) (names []string, err error) {
	objects, err := s.store.List(ctx, s.folder)
	for _, object := range objects {
		names = append(names, strings.TrimPrefix(object.Name, s.folder))
	}
	return names, err
}

func latest(names []string, kind string) string {
	for _, name := range slices.Backward(names) {
		if strings.HasPrefix(name, kind) {
			return name
		}
	}
	return ""
}

// listAsOwner fails if there is a later claim, or ours is gone.
func (s *staging) listAsOwner(ctx context.Context) ([]string, error) {
	names, err := s.list(ctx)
	if err == nil && latest(names, claimKind) != claimKind+s.ballot {
		err = fmt.Errorf("writing to %s: %w", s.store.URL(s.folder), sink.ErrRolledBack)
	}
	return names, err
}

// claim fences earlier owners, and gives the state that they left.
func (s *staging) claim(ctx context.Context) (*state, error) {
	if s.ballot == "" {
		names, err := s.list(ctx)
		if err != nil {
			return nil, err
		}
		digits, _, _ := strings.Cut(strings.TrimPrefix(latest(names, claimKind), claimKind), "-")
		epoch, _ := strconv.ParseUint(digits, 10, 64) // 0 if there is no claim
		s.ballot = fmt.Sprintf("%012d-%s", epoch+1, s.owner)
	}
	if err := s.store.Put(ctx, s.folder+claimKind+s.ballot, nil); err != nil {
		return nil, err
	}
	names, err := s.listAsOwner(ctx)
	if err != nil {
		return nil, err
	}
	left, name := &state{Format: stateFormat}, latest(names, stateKind)
	if name == "" {
		return left, nil
	}
	encoded, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(encoded, left) != nil || left.Format != stateFormat {
		return nil, s.damaged(name, "is damaged, or was written by a later release")
	}
	return left, nil
}

// read gets a state or a piece, which is missing for no good reason unless a later owner is done with it.
func (s *staging) read(ctx context.Context, name string) ([]byte, error) {
	content, err := s.store.Get(ctx, s.folder+name)
	if !objectstore.IsMissing(err) {
		return content, err
	}
	if _, err := s.listAsOwner(ctx); err != nil {
		return nil, err
	}
	return nil, s.damaged(name, "is missing")
}

func (s *staging) damaged(name, how string) error {
	return retry.Permanent(fmt.Errorf("%s, which an open file needs, %s. Put it back or, to go on without the rows of this task's open files, delete %s",
		s.store.URL(s.folder+name), how, s.store.URL(s.folder)))
}

// save returns once every later owner is bound to find this state, or one that followed from it.
func (s *staging) save(ctx context.Context, current *state) error {
	encoded, _ := json.Marshal(current) // it holds only texts, numbers and times
	name := s.newName(stateKind)
	if err := s.store.Put(ctx, s.folder+name, encoded); err != nil {
		return err
	}
	names, err := s.listAsOwner(ctx)
	if err != nil {
		return err
	}
	needed := map[string]bool{claimKind + s.ballot: true, name: true}
	for _, file := range current.Files {
		for _, piece := range file.Pieces {
			needed[piece.Name] = true
		}
	}
	// A listing that takes several requests may reach what a later owner wrote after its claim was passed over.
	return s.delete(ctx, slices.DeleteFunc(names, func(name string) bool { return needed[name] || s.isLater(name) }))
}

func (s *staging) isLater(name string) bool {
	_, written, _ := strings.Cut(name, "-")
	return written > s.ballot && !strings.HasPrefix(written, s.ballot+"-")
}

func (s *staging) delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := s.store.Delete(ctx, s.folder+name); err != nil {
			return err
		}
	}
	return nil
}

// remove empties the folder. The claim goes last, so that one made after a failure here is still the latest.
func (s *staging) remove(ctx context.Context) error {
	names, err := s.listAsOwner(ctx)
	if err != nil {
		return err
	}
	slices.Reverse(names)
	return s.delete(ctx, names)
}
