package redis

import (
	"embed"
	"strconv"
	"strings"
	"time"

	"tidemark/internal/redisconn"
)

// How long our side keys last.
const (
	// receiptLife: a sink that is silent for longer reports a rollback, which costs a needless restore.
	receiptLife = 24 * time.Hour
	// deletionLife is Kafka's default retention, and so how far back a replay or backfill usually reaches.
	deletionLife = 7 * 24 * time.Hour
	// retractionLife is short because a session window retracts a document whenever its end moves.
	retractionLife = 10 * time.Minute
)

// fewestDropped is how many of the members that max_len has dropped keep their stamps, unless max_len is more.
const fewestDropped = 100

//go:embed lua
var luaFiles embed.FS

// luaSource joins files into one script, since Redis has no imports, and fills in the constants.
func luaSource(names ...string) string {
	var source []byte
	for _, name := range names {
		text, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return strings.NewReplacer(
		"RECEIPT_SECONDS", luaSeconds(receiptLife),
		"FEWEST_DROPPED", strconv.Itoa(fewestDropped),
		"RETRACTION_SECONDS", luaSeconds(retractionLife),
	).Replace(string(source))
}

func luaSeconds(d time.Duration) string { return strconv.Quote(strconv.Itoa(int(d.Seconds()))) }

func upsertScript(store string) *redisconn.Script {
	return redisconn.NewScript(luaSource("receipt", "stamp", "upsert_head", store, "index", "upsert"))
}

var (
	hashScript      = upsertScript("hash")
	mergeScript     = upsertScript("merge")
	jsonScript      = upsertScript("json")
	sortedSetScript = upsertScript("sorted_set")
	appendScript    = redisconn.NewScript(luaSource("receipt", "append"))
	// verifyScript only moves the receipt, which must be possible while Redis is full.
	verifyScript = redisconn.NewScript(luaSource("receipt")+"return {}", redisconn.EvenWhenFull)
)

// problem is what a script says of a row that it did not write.
type problem int64

const (
	wrongType problem = iota + 1
	wrongStreamType
	collision
	wrongIndexType
)

// optional writes a setting that the scripts take as unset when empty.
func optional(n int64) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// milliseconds rounds up, so that no TTL becomes none.
func milliseconds(d time.Duration) string { return optional((d + time.Millisecond - 1).Milliseconds()) }

// flag gives letter if the setting is on.
func flag(on bool, letter string) string {
	if on {
		return letter
	}
	return ""
}
