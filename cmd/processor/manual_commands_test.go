package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// commandLine takes a call's arguments, up to a comment, a pipe or a redirection.
	commandLine = regexp.MustCompile(`(?m)(?:^ *(?:\$ )?|[|&] +)(?:\w+=\S+ +)*(?:[\w./]*/processor|processor|go run \./cmd/processor) +([^#|&<>;\n]+)`)
	shellWord   = regexp.MustCompile(`(?:[^\s"']|"[^"]*"|'[^']*')+`)
	unquote     = strings.NewReplacer(`"`, "", `'`, "")
	longFlag    = regexp.MustCompile(`--([\w-]+)`)
)

// sampleFolders holds what the pages' commands may be run on. Any other path is a reader's own.
var sampleFolders = []string{"configs", "deploy", "testdata"}

func TestManualCommandsWork(t *testing.T) {
	_, blocks := readManual(t)
	scratch := t.TempDir()
	for _, folder := range sampleFolders {
		if err := os.CopyFS(filepath.Join(scratch, folder), os.DirFS(filepath.Join(repository, folder))); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(scratch)
	ran := 0
	for _, block := range blocks {
		for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(block.text, "\\\n", " "), -1) {
			args := shellWord.FindAllString(line[1], -1)
			for i := range args {
				args[i] = unquote.Replace(args[i])
			}
			err := parseCommand(args)
			if err == nil && runsAsWritten(args) {
				ran++
				root := newRootCommand()
				root.SetArgs(args)
				root.SetOut(io.Discard)
				err = root.ExecuteContext(t.Context())
			}
			if err != nil {
				passage{page: block.page, text: line[0]}.fail(t, err)
			}
		}
	}
	if ran == 0 {
		t.Error("the pages have no command that can be run")
	}
}

func parseCommand(args []string) error {
	command, rest, err := newRootCommand().Find(args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	if err := command.ParseFlags(rest); err != nil || command.Flags().Changed("help") {
		return err
	}
	problems := []error{command.ValidateArgs(command.Flags().Args()), command.ValidateRequiredFlags(), command.ValidateFlagGroups()}
	for _, path := range command.Flags().Args() {
		if isSample(path) {
			_, err := os.Stat(path)
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func isSample(path string) bool {
	folder, _, _ := strings.Cut(filepath.Clean(path), "/")
	return slices.Contains(sampleFolders, folder)
}

// runsAsWritten reports whether a command needs no server, no standard input and none of the reader's files.
func runsAsWritten(args []string) bool {
	return len(args) > 1 && slices.Contains([]string{"check", "import", "query", "test"}, args[0]) && isSample(args[1]) &&
		!slices.ContainsFunc(args, func(arg string) bool {
			_, file, isInput := strings.Cut(arg, "=")
			return isInput && !isSample(file)
		})
}

// A mention in a sentence may leave out arguments or use placeholders, so only its names are checked.
func TestManualMentionsRealCommandsAndFlags(t *testing.T) {
	prose, _ := readManual(t)
	for _, p := range prose {
		for _, span := range codeSpan.FindAllStringSubmatch(p.text, -1) {
			words := strings.Fields(span[1])
			if len(words) < 2 || words[0] != "processor" {
				continue
			}
			root := newRootCommand()
			root.InitDefaultHelpCmd()
			command, _, err := root.Find(words[1:2])
			command.InitDefaultHelpFlag()
			command.InitDefaultVersionFlag()
			for _, flag := range longFlag.FindAllStringSubmatch(span[1], -1) {
				if command.Flag(flag[1]) == nil {
					err = fmt.Errorf("there is no flag %s", flag[0])
				}
			}
			if err != nil && words[1] != strings.ToUpper(words[1]) {
				passage{page: p.page, text: span[1]}.fail(t, err)
			}
		}
	}
}
