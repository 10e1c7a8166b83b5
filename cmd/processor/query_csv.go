package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/app/local"
	"tidemark/internal/format"
	"tidemark/internal/job"
)

// csvFlags are a job file's CSV settings, for the files of `query`.
type csvFlags struct{ columns, delimiters, headerRows []string }

func (flags *csvFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&flags.columns, "columns", nil, "`NAME=A,B,C`: the columns of a CSV file that has no header")
	cmd.Flags().StringArrayVar(&flags.delimiters, "delimiter", nil, "`NAME=CHARACTER` between the cells of a CSV file")
	cmd.Flags().StringArrayVar(&flags.headerRows, "header-row", nil, "`NAME=LINE` that holds the header of a CSV file")
}

// apply gives the settings to the files that they name, which are then CSV whatever their extension.
func (flags *csvFlags) apply(groups ...map[string]local.File) error {
	for _, setting := range []struct {
		flag  string
		pairs []string
		set   func(*format.Options, string) error
	}{
		{"--columns", flags.columns, func(options *format.Options, text string) error {
			options.Columns = strings.Split(text, ",")
			return nil
		}},
		{"--delimiter", flags.delimiters, func(options *format.Options, text string) (err error) {
			options.Delimiter, err = job.ParseDelimiter(text)
			return err
		}},
		{"--header-row", flags.headerRows, setHeaderRow},
	} {
		for _, pair := range setting.pairs {
			if err := setFormat(groups, pair, setting.set); err != nil {
				return fmt.Errorf("%s %s: %w", setting.flag, pair, err)
			}
		}
	}
	return nil
}

func setHeaderRow(options *format.Options, text string) error {
	line, err := strconv.Atoi(text)
	if err != nil || line < 1 || line > job.MaxHeaderRow || options.Columns != nil {
		return fmt.Errorf("expected a line from 1 to %d, of a file that has no --columns", job.MaxHeaderRow)
	}
	options.HeaderRow = line
	return nil
}

func setFormat(groups []map[string]local.File, pair string, set func(*format.Options, string) error) error {
	wanted, text, _ := strings.Cut(pair, "=")
	for _, files := range groups {
		for name, file := range files {
			if strings.EqualFold(name, wanted) && text != "" {
				file.Format.Name = "csv"
				err := set(&file.Format, text)
				files[name] = file
				return err
			}
		}
	}
	return errors.New("write NAME=VALUE, where NAME is that of an --input or a --reference")
}
