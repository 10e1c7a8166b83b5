package asa

import (
	"strings"
	"testing"
	"time"
)

func TestStorageFunctionsSQLAndIoTHub(t *testing.T) {
	text, loaded := imported(t, read(t, write(t, "job.json", `{"name": "j", "type": "Microsoft.StreamAnalytics/streamingjobs", "properties": {
	"inputs": [{"name": "in", "properties": {"type": "Stream",
		"datasource": {"type": "Microsoft.Devices/IotHubs", "properties": {"iotHubNamespace": "fleet-hub", "sharedAccessPolicyKey": "hunter2"}}}}],
	"outputs": [
		{"name": "lake", "properties": {"timeWindow": "01:30:00", "serialization": {"type": "Parquet"}, "datasource": {"type": "Microsoft.Storage/Blob",
			"properties": {"storageAccounts": [{"accountName": "cold", "accountKey": "hunter2"}], "container": "raw", "pathPattern": "/logs/{date}/{time}/"}}}},
		{"name": "gen1", "properties": {"datasource": {"type": "Microsoft.DataLake/Accounts", "properties": {"filePathPrefix": "../{client}"}}}},
		{"name": "call", "properties": {"datasource": {"type": "Microsoft.AzureFunction",
			"properties": {"functionAppName": "app", "functionName": "alert", "apiKey": "hunter2", "maxBatchCount": 25}}}},
		{"name": "rows", "properties": {"datasource": {"type": "Microsoft.Sql/Server/Database",
			"properties": {"database": "shop", "table": "totals", "password": "hunter2"}}}}],
	"transformation": {"properties": {"query": "SELECT a INTO lake FROM [in] SELECT a INTO gen1 FROM [in] SELECT a INTO call FROM [in] SELECT a INTO [rows] FROM [in]"}}}}`)))
	lake, call := loaded.Outputs["lake"].Files, loaded.Outputs["call"].HTTP
	if lake.Destination() != "parquet files in azblob://raw/logs/{date}/{time}" || lake.DateFormat != "yyyy/MM/dd" || lake.RollEvery != 90*time.Minute ||
		loaded.Outputs["gen1"].Files.Path != "gen1/{date}/{time}" || call.Batch != 25 || call.Endpoint.URL != "https://app.azurewebsites.net/api/alert" ||
		loaded.Outputs["rows"].Postgres.Table != "totals" || loaded.Inputs["in"].Topic != "fleet-hub" || strings.Contains(text, "hunter2") {
		t.Errorf("got\n%s", text)
	}
	for _, want := range []string{
		`event_hubs: "${IOT_HUB_FLEET_HUB}"`, `connection_string: "${STORAGE_COLD}"`, `x-functions-key: "${FUNCTION_KEY_CALL}"`,
		`url: "${POSTGRES_URL_SHOP}"`, "TODO: Was a table of Azure SQL", "TODO: The path was ../{client}",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%s is not in\n%s", want, text)
		}
	}
}
