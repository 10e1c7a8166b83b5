package execute

import (
	"context"
	"fmt"
	"io"
	"strings"

	"tidemark/internal/suite"
)

// Paths runs the cases at each path, and writes a line for each as it ends. It fails if any case does, or if a
// path holds none.
func Paths(ctx context.Context, paths []string, report io.Writer) error {
	var cases []*suite.Case
	for _, path := range paths {
		found, err := suite.Load(path)
		if err != nil {
			return err
		}
		cases = append(cases, found...)
	}
	failed := 0
	for _, c := range cases {
		result := Case(ctx, c)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		verdict, details := "ok  ", result.Notes
		if result.Failure != nil {
			failed++
			verdict, details = "FAIL", append(strings.Split(result.Failure.Error(), "\n"), details...)
		}
		fmt.Fprintln(report, verdict, c.Name)
		for _, line := range details {
			fmt.Fprintln(report, "    ", line)
		}
	}
	fmt.Fprintf(report, "%d passed, %d failed\n", len(cases)-failed, failed)
	if failed > 0 {
		return fmt.Errorf("%d of %d cases failed", failed, len(cases))
	}
	return nil
}
