package job

import (
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tidemark/internal/objectstore"
)

func storageOf(t *testing.T, settings string) (options *objectstore.Options, problems string) {
	t.Helper()
	var parsed yaml.Node
	if err := yaml.Unmarshal([]byte(settings), &parsed); err != nil {
		t.Fatal(err)
	}
	doc := &document{dir: "/jobs"}
	options = readStorage(node{doc: doc, yaml: parsed.Content[0]})
	for _, p := range doc.problems {
		problems += p.text + "\n"
	}
	return options, problems
}

func TestStorageSettings(t *testing.T) {
	for settings, want := range map[string]objectstore.Options{
		"state":       {URL: "file://" + filepath.ToSlash("/jobs/state")},
		"file:///var": {URL: "file:///var"},
		"{url: s3://b/p, region: r, access_key_id: i, secret_access_key: k}": {
			URL: "s3://b/p", Access: objectstore.Access{Region: "r", AccessKeyID: "i", SecretAccessKey: "k"},
		},
		"{url: azblob://c, account: a, ambient_credentials: true}": {URL: "azblob://c", Access: objectstore.Access{Account: "a", Ambient: true}},
		"{url: azblob://c, account: a, tenant_id: t, client_id: i, client_secret: s}": {URL: "azblob://c", Access: objectstore.Access{
			Account: "a", ClientID: "i", ClientSecret: "s", TokenURL: "https://login.microsoftonline.com/t/oauth2/v2.0/token",
		}},
	} {
		if got, problems := storageOf(t, settings); *got != want || problems != "" {
			t.Errorf("%s: got %+v %s", settings, got, problems)
		}
	}
	for settings, want := range map[string]string{
		"s3://b":                     "or ambient_credentials: true",
		"s3://i:hunter2@b":           "not in the URL",
		"gs://b":                     "expected s3://",
		"{url: state, sas: hunter2}": "applies only to",
		"{url: azblob://c, account: a, sas: hunter2, account_key: hunter2}":      "exactly one of",
		"{url: azblob://c, sas: hunter2}":                                        "needs account",
		"{url: azblob://c, account: a, client_secret: hunter2}":                  "needs client_id and tenant_id",
		"{url: azblob://c, sas: s, endpoint: 'https://a.example/?sig=hunter2' }": "goes in sas",
	} {
		if _, problems := storageOf(t, settings); !strings.Contains(problems, want) || strings.Contains(problems, "hunter2") {
			t.Errorf("%s: got %q, want %q", settings, problems, want)
		}
	}
}
