package source

import (
	"tidemark/internal/format"
	"tidemark/internal/job"
)

// FormatOptions converts a job's format settings for the format package.
func FormatOptions(settings job.Format) format.Options {
	options := format.Options{
		Name: settings.Name, Compression: settings.Compression, Delimiter: settings.Delimiter,
		SchemaFile: settings.SchemaFile, MessageType: settings.MessageType, Prefix: settings.Prefix,
		Columns: settings.Columns, HeaderRow: settings.HeaderRow,
	}
	if registry := settings.Registry; registry != nil {
		options.Registry = &format.Registry{
			URL: registry.URL, Username: registry.Username,
			Password: func() string { return string(registry.Password) },
		}
		if registry.TLS != nil {
			options.Registry.TLS = registry.TLS.Config
		}
	}
	return options
}
