package job

import (
	"golang.org/x/net/http/httpguts"

	"tidemark/internal/credential"
	httpsink "tidemark/internal/sink/http"
)

func readHTTPOutput(block node, _ *outputEntry) *httpsink.Options {
	s := block.sectionOr("url")
	defer s.close()
	endpoint := &httpsink.Endpoint{
		URL: credential.Secret(s.need("url").checked(checkWebURL)), Headers: map[string]credential.Secret{}, TLS: readTLS(s.get("tls")),
	}
	for _, header := range s.get("headers").entries() {
		text := header.secret()
		if endpoint.Headers[header.name] = text; !httpguts.ValidHeaderFieldName(header.name) || !httpguts.ValidHeaderFieldValue(string(text)) {
			header.fail("is not a valid header; a value must be one line, with no line break at its end")
		}
	}
	return &httpsink.Options{Endpoint: endpoint, Batch: int(s.get("batch").or("100").integer(1, 100_000))}
}
