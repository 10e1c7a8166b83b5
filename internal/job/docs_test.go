package job

import (
	"regexp"
	"testing"
)

func TestDocumentedExamplesLoad(t *testing.T) {
	page, err := ReadText("../../docs/job-file.md")
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		if _, err := LoadOffline(writeJob(t, jobWith(example[1]))); err != nil {
			t.Errorf("%s%v", example[1], err)
		}
	}
}
