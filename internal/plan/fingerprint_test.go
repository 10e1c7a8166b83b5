package plan_test

import (
	"fmt"
	"strings"
	"testing"
)

// Checkpoints store these ids. If one changes, every running job with such an operator is refused its own state,
// so never update a line here to make the test pass. Add a line for a new kind of operator.
// An operator with no state is followed by a window, whose id covers all that is before it.
func TestStoredIdentitiesStayAsTheyAre(t *testing.T) {
	const count, window = "SELECT COUNT(*) FROM ", " GROUP BY TumblingWindow(minute, 1)"
	for _, c := range []struct {
		name, query string
		receivers   int
		want        string
	}{
		{"input", "SELECT a FROM i TIMESTAMP BY t OVER k", 0,
			"a5cf06cdca818cff 54b793ccee1c5681"},
		{"declared input", "CREATE TABLE i (a bigint) " + count + "i" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 9711a573c6b4e2f8"},
		{"filter", count + "i WHERE a > 1 AND LOWER(b) LIKE 'x%' AND c IN (1, 2.5) AND d IS NOT NULL" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 470ccc1954d2d9da"},
		{"project", "WITH s AS (SELECT CASE WHEN a = 1 THEN -b ELSE COALESCE(CAST(c AS float), 0) END AS x FROM i) SELECT SUM(x) FROM s" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 a8381527d15c9fbf"},
		{"apply", count + "i CROSS APPLY GetArrayElements(i.a) e" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 6f18230f92e7a151"},
		{"union", "WITH u AS (SELECT a FROM i UNION SELECT b AS a FROM j) SELECT MAX(a) FROM u" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 4426bbd57f8525e3 68d71bdfdf7ca416"},
		{"deduplicate", "SELECT a FROM once", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 b8442659f357ae01 (99a4b76104e071c6 99a4b76104e071c6)"},
		{"distinct", "SELECT DISTINCT a, b FROM i", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 414b7292f92e1b4e (8eeecb3038ed1306 8eeecb3038ed1306)"},
		{"hopping window", "SELECT k, AVG(a), COUNT(DISTINCT b), TopOne() OVER (ORDER BY a DESC) FROM i GROUP BY k, HoppingWindow(minute, 5, 1)", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 4daec75460314bb6"},
		{"sliding window", count + "i GROUP BY SlidingWindow(minute, 5)", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 ba6530648fc6f744 (34499569f0391857 34499569f0391857)"},
		{"session window", count + "i GROUP BY k, SessionWindow(minute, 1, 10) OVER (PARTITION BY k)", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 b9d8c186ace46c9d"},
		{"snapshot window", count + "i GROUP BY System.Timestamp()", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 9e666836a2c992d8"},
		{"lag", "SELECT LAG(a, 2, 0) OVER (PARTITION BY k LIMIT DURATION(hour, 1) WHEN a > 0), ISFIRST(minute, 1) FROM i", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 fee1f2a672612037 (aff24c0b54487c2e aff24c0b54487c2e)"},
		{"aggregate over", "SELECT SUM(a) OVER (LIMIT DURATION(hour, 1)) FROM i", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 3d2ece4b01899aa6 (8c7ceb9d96254279 8c7ceb9d96254279)"},
		{"anomaly", "SELECT AnomalyDetection_SpikeAndDip(a, 95, 20, 'spikes') OVER (LIMIT DURATION(hour, 1)) FROM i", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 b69c52aa7be51249 (8c7ceb9d96254279 8c7ceb9d96254279)"},
		{"match", "SELECT * FROM i MATCH_RECOGNIZE (LIMIT DURATION(minute, 1) PARTITION BY k MEASURES Last(x.a) AS a AFTER MATCH SKIP TO NEXT ROW PATTERN (x+ y) DEFINE x AS x.a > 1, y AS y.a < 1) AS m", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 cebed7c32f3edb3d (aff24c0b54487c2e aff24c0b54487c2e)"},
		{"join", "SELECT i.a, j.b FROM i LEFT JOIN j ON i.k = j.k AND i.a < j.a AND DATEDIFF(second, i, j) BETWEEN 0 AND 5", 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 4426bbd57f8525e3 430b1d92443ea6bd (a84daf46af8e50bd 4ab84780062c1fa9)"},
		{"reference join", "SELECT MAX(r.a) FROM i JOIN ref r ON i.k = r.k" + window, 0,
			"b1e10c69adee6c4c 52665ca4d0cea263 b4aced2740c47a9a"},
		{"shuffle", count + "i" + window + ", k", 4,
			"9790e3133819e07f 52665ca4d0cea263 27554b6aeddf50de 6034f348069006ec"},
	} {
		options := jobOptions()
		options.Repartition = c.receivers
		var ids []string
		for _, e := range build(t, c.query, options).Fingerprint() {
			ids = append(ids, e.ID.String())
			if e.Columns != 0 {
				ids = append(ids, fmt.Sprintf("(%s %s)", e.Columns, e.Needed))
			}
		}
		if got := strings.Join(ids, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
