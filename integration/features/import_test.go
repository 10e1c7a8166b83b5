package features

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
	"tidemark/internal/objectstore"
)

// importAndRun follows the migration page, and leaves the printed job as it is.
func (s *scenario) importAndRun(path string, variables ...string) {
	printed := s.succeed(nil, "import", path).Stdout()
	keepsSecrets(s.t, printed, testbed.Password)
	s.write("job.yaml", printed)
	s.succeed(nil, "check", s.File)
	s.runToEnd(append(s.serverVariables(), variables...)...)
}

func (s *scenario) serverVariables() []string {
	return []string{"KAFKA_BROKERS=" + s.Kafka.Addr, "REDIS_URL=" + s.redis}
}

// sendAt sends a message that reaches Kafka so many seconds into 2026.
func (s *scenario) sendAt(second int, payload string) {
	s.Produce(&kgo.Record{Topic: s.named("NAME-in"), Value: []byte(payload), Timestamp: time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC)})
}

func TestImportedProjectRuns(t *testing.T) {
	s := newScenario(t)
	for name, text := range map[string]string{
		"asaproj.json": `{"name": "NAME", "startFile": "Query.asaql", "configurations": [
			{"filePath": "JobConfig.json", "subType": "JobConfig"}, {"filePath": "Inputs\\readings.json", "subType": "Input"},
			{"filePath": "Inputs\\sites.json", "subType": "Input"}, {"filePath": "Outputs\\latest.json", "subType": "Output"},
			{"filePath": "Functions\\kelvin.js.json", "subType": "JSFunctionConfig"}]}`,
		"JobConfig.json": `{"CompatibilityLevel": "1.2", "EventsOutOfOrderPolicy": "Drop", "OutputErrorPolicy": "Drop",
			"EventsLateArrivalMaxDelayInSeconds": 30, "EventsOutOfOrderMaxDelayInSeconds": 20}`,
		"Inputs/readings.json": `{"Name": "readings", "Type": "Data Stream", "DataSourceType": "Event Hub", "Serialization": {"Type": "Json"},
			"EventHubProperties": {"ServiceBusNamespace": "cold", "EventHubName": "NAME-in", "SharedAccessPolicyKey": "` + testbed.Password + `"}}`,
		"Inputs/sites.json": `{"Name": "sites", "Type": "Reference data", "DataSourceType": "Blob Storage",
			"BlobStorageProperties": {"Container": "` + testbed.ObjectBucket + `", "PathPattern": "sites.csv"}, "Serialization": {"Type": "Csv", "FieldDelimiter": ";"}}`,
		"Outputs/latest.json": `{"Name": "latest", "DataSourceType": "DocumentDB",
			"DocumentDbProperties": {"ContainerName": "NAME", "DocumentId": "freezer", "AccountKey": "` + testbed.Password + `"}}`,
		"Functions/kelvin.js.json": `{"Name": "kelvin", "Type": "Scalar", "OutputType": "float", "ScriptType": "JSFunction"}`,
		"Functions/kelvin.js":      "function main(celsius) {\r\n\treturn Number(`${celsius}`) + 273;\r\n}\r\n",
		"Query.asaql": "\ufeffSELECT r.freezer, s.site, udf.kelvin(MAX(r.celsius)) AS kelvin, COUNT(*) AS n\r\nINTO latest\r\n" +
			"FROM readings r TIMESTAMP BY ts JOIN sites s ON r.freezer = s.freezer\r\nGROUP BY r.freezer, s.site, TumblingWindow(minute, 1)\r\n",
	} {
		s.write(name, text)
	}
	s.sendAt(10, `{"freezer":"f1","celsius":-20,"ts":"2026-01-01T00:00:10Z"}`)
	s.sendAt(11, `{"freezer":"f1","celsius":-18,"ts":"2026-01-01T00:00:05Z"}`)
	s.sendAt(50, `{"freezer":"f1","celsius":99,"ts":"2026-01-01T00:00:12Z"}`)
	blobs := testbed.Azurite(t).Options
	store, err := objectstore.Open(blobs)
	testbed.Check(t, err)
	testbed.Check(t, store.Put(t.Context(), "sites.csv", []byte("freezer;site\r\nf1;Oslo\r\n")))
	s.importAndRun(s.path("."), "STORAGE_SITES=AccountName="+testbed.ObjectAccount+";AccountKey="+testbed.ObjectKey+";BlobEndpoint="+blobs.Access.Endpoint)
	equal(t, s.documents(), testbed.Hashes{"f1": {"freezer": "f1", "site": "Oslo", "kelvin": "255.0", "n": "2"}})
	s.expectLetters("late")
}

func TestImportedTemplateRuns(t *testing.T) {
	s := newScenario(t)
	s.createTopic("NAME-out")
	s.write("deploy.parameters.json", `{"parameters": {"job": {"value": "NAME"}, "key": {"value": "`+testbed.Password+`"}}}`)
	s.write("deploy.json", `{
	"parameters": {"job": {"type": "string"}, "key": {"type": "securestring"}},
	"resources": [{"type": "Microsoft.StreamAnalytics/streamingjobs", "name": "[parameters('job')]", "properties": {
		"compatibilityLevel": "1.2",
		"inputs": [{"name": "orders", "properties": {"type": "Stream", "serialization": {"type": "Csv", "properties": {"fieldDelimiter": ","}},
			"datasource": {"type": "Microsoft.ServiceBus/EventHub",
				"properties": {"eventHubName": "[concat(parameters('job'), '-in')]", "sharedAccessPolicyKey": "[parameters('key')]"}}}}],
		"outputs": [
			{"name": "totals", "properties": {"datasource": {"type": "Microsoft.Storage/DocumentDB",
				"properties": {"collectionNamePattern": "[parameters('job')]", "partitionKey": "shop", "documentId": "item"}}}},
			{"name": "large", "properties": {"datasource": {"type": "Microsoft.ServiceBus/EventHub",
				"properties": {"eventHubName": "[format('{0}-out', parameters('job'))]", "partitionKey": "shop"}}}}],
		"transformation": {"name": "t", "properties": {"query":
			"SELECT shop, item, SUM(CAST(n AS bigint)) AS n INTO totals FROM orders GROUP BY shop, item, TumblingWindow(hour, 1)\nSELECT shop INTO large FROM orders WHERE CAST(n AS bigint) > 5"}}
	}}]}`)
	s.sendAt(1, "shop,item,n\nnorth,tea,2\nsouth,tea,9\n")
	s.sendAt(2, "shop,item,n\nnorth,tea,3\n")
	s.importAndRun(s.path("deploy.json"))
	equal(t, s.documents(), testbed.Hashes{
		"north:tea": {"shop": "north", "item": "tea", "n": "5"}, "south:tea": {"shop": "south", "item": "tea", "n": "9"},
	})
	record := s.consume(s.Kafka.Addr, "NAME-out", 1)[0]
	equal(t, string(record.Key)+" "+string(record.Value), `south {"shop":"south"}`)
}
