package plan_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/plan"
)

const sameTime = " AND DATEDIFF(s, a, b) = 0"

func TestShapes(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT a FROM i JOIN ref ON 1 = 1 UNION SELECT a FROM j": "partitioned",
		"SELECT 1 FROM i PARTITION BY PartitionId" + byMinute:     "partitioned",
		"SELECT 1 FROM i" + byMinute + ", k":                      "whole",
		"SELECT 1 FROM keyed" + byMinute + ", K, x":               "partitioned, trusted",
		"SELECT 1 FROM keyed" + byMinute + ", LOWER(k)":           "whole",
		"SELECT 1 FROM once" + byMinute + ", k":                   "whole",
		"SELECT DISTINCT x, k FROM keyed":                         "partitioned, trusted",

		"SELECT 1 FROM (SELECT k AS id FROM keyed" + byMinute + ", k) GROUP BY id, Sliding(hh, 1)":                                      "partitioned, trusted",
		"SELECT 1 FROM (SELECT MAX(k) AS k FROM keyed" + byMinute + ", k) GROUP BY k, Sliding(hh, 1)":                                   "whole",
		"SELECT 1 FROM (SELECT * FROM keyed UNION SELECT * FROM keyed2)" + byMinute + ", k":                                             "partitioned, trusted",
		"SELECT 1 FROM (SELECT * FROM keyed UNION SELECT * FROM i)" + byMinute + ", k":                                                  "whole",
		"SELECT 1 FROM keyed GROUP BY k, Session(s, 1, 9)":                                                                              "whole",
		"SELECT 1 FROM keyed GROUP BY k, Session(s, 1, 9) OVER (PARTITION BY k)":                                                        "partitioned, trusted",
		"SELECT ISFIRST(s, 1) OVER (PARTITION BY k), ISFIRST(s, 2) FROM keyed":                                                          "whole",
		"SELECT 1 FROM keyed a JOIN keyed2 b ON a.k = b.k" + sameTime + byMinute + ", b.k":                                              "partitioned, trusted",
		"SELECT 1 FROM keyed a LEFT JOIN keyed2 b ON a.k = b.k" + sameTime + byMinute + ", b.k":                                         "whole",
		"SELECT 1 FROM keyed a JOIN keyed2 b ON a.k = b.x AND a.x = b.k" + sameTime:                                                     "whole",
		"SELECT 1 FROM keyed a JOIN keyed2 b ON a.k = b.PartitionId" + sameTime:                                                         "whole",
		"SELECT 1 FROM i PARTITION BY k INTO 3" + byMinute:                                                                              "repartitioned",
		"SELECT 1 FROM keyed PARTITION BY k INTO 3" + byMinute:                                                                          "partitioned, trusted",
		"SELECT 1 FROM (SELECT 1 FROM i PARTITION BY k INTO 3" + byMinute + ")" + byMinute:                                              "whole",
		"SELECT 1 FROM keyed MATCH_RECOGNIZE (LIMIT DURATION(s, 1) PARTITION BY k MEASURES a.k AS k PATTERN (a b?))" + byMinute + ", k": "partitioned, trusted",
		"SELECT 1 FROM keyed MATCH_RECOGNIZE (LIMIT DURATION(s, 1) PARTITION BY k MEASURES a.k AS k PATTERN (a? b))" + byMinute + ", k": "whole",
	} {
		options := jobOptions()
		p := build(t, query, options)
		got := p.Shape.String()
		if p.KeyTrusted {
			got += ", trusted"
		}
		if got != want {
			t.Errorf("%s is %s because %s, want %s", query, got, p.ShapeReason, want)
		}
		if options.OneTask = true; build(t, query, options).Shape != plan.Whole {
			t.Errorf("%s is not whole as one task", query)
		}
	}
}

func TestShuffleKeys(t *testing.T) {
	const perKey = "WITH w AS (SELECT k, x, COUNT(*) n FROM i" + byMinute + ", k, x) "
	for query, want := range map[string]string{
		perKey + "SELECT n FROM w":                                                                   "k,x",
		perKey + "SELECT 1 FROM w" + byMinute + ", x":                                                "x",
		perKey + "SELECT 1 FROM w a JOIN j b ON a.x = b.y AND a.n = b.n" + sameTime:                  "x y",
		perKey + "SELECT 1 FROM (SELECT k FROM w UNION SELECT id k FROM j)" + byMinute + ", k":       "k k",
		perKey + "SELECT k FROM w SELECT k FROM j":                                                   "System.Timestamp() k,x",
		perKey + "SELECT k FROM w SELECT 1 INTO o FROM i" + byMinute + ", z SELECT k INTO p FROM i":  "k,x z",
		"SELECT 1 FROM i a JOIN j b ON a.p = b.y AND a.q = b.x" + sameTime:                           "p,q y,x",
		"SELECT MAX(ISFIRST(s, 1) OVER (PARTITION BY LOWER(k))) FROM i" + byMinute + ", x, LOWER(k)": "LOWER(k)",
		"SELECT 1 FROM i GROUP BY k, Windows(Tumbling(s, 1), Sliding(s, 2))":                         "k k",

		"SELECT 1 FROM i" + byMinute: "none",
		"SELECT 1 FROM (SELECT COUNT(*) n FROM i" + byMinute + ")" + byMinute + ", n":                                "none",
		perKey + "SELECT SUM(n) FROM w" + byMinute:                                                                   "k,x ~gather",
		perKey + "SELECT 1 FROM (SELECT SUM(n) s FROM w" + byMinute + ")" + byMinute + ", s":                         "k,x ~gather",
		perKey + "SELECT SUM(n) FROM (SELECT n FROM w UNION SELECT COUNT(*) n FROM j" + byMinute + ", y)" + byMinute: "k,x y ~gather",
		perKey + "SELECT SUM(n) n FROM w" + byMinute + " UNION SELECT x n FROM j":                                    "System.Timestamp() k,x ~gather ~gather",

		perKey + "SELECT COUNT(*) FROM (SELECT 1 one FROM w" + byMinute + ", n)" + byMinute:                                          "shares no key",
		"WITH w AS (SELECT k, COUNT(*) n FROM i GROUP BY k) SELECT k, n FROM w UNION SELECT 'all' k, SUM(n) n FROM w GROUP BY 'all'": "an output of its own",
		perKey + "SELECT 1 FROM w" + byMinute + ", n":                                                                                "shares no key",
		perKey + "SELECT 1 FROM w" + byMinute + ", x SELECT 1 INTO o FROM w" + byMinute + ", k":                                      "shares no key",
		"SELECT 1 FROM once" + byMinute + ", k":                                                                                      "shares no key",
		"SELECT 1 FROM i TIMESTAMP BY t OVER k" + byMinute + ", k":                                                                   "OVER keeps a clock",
	} {
		options := jobOptions()
		options.Repartition = 4
		p, err := plan.Build(query, options)
		if err != nil {
			if !strings.Contains(err.Error(), "cannot use repartition") || !strings.Contains(err.Error(), want) || len(want) < 9 {
				t.Errorf("%s: %v", query, err)
			}
			continue
		}
		checkGraph(t, p)
		var keys []string
		for _, shuffle := range operatorsOf[*plan.Shuffle](p) {
			keys = append(keys, cmp.Or(texts(shuffle.Keys), "none"))
		}
		for range operatorsOf[*plan.Gather](p) {
			keys = append(keys, "~gather")
		}
		if slices.Sort(keys); strings.Join(keys, " ") != want || p.Receivers != 4 {
			t.Errorf("%s is shuffled by %q, want %s", query, keys, want)
		}
	}
}

func TestFingerprints(t *testing.T) {
	const base = "SELECT k, x, COUNT(*) n, AVG(v) m INTO o FROM i TIMESTAMP BY t WHERE v > 1 GROUP BY k, x, Tumbling(s, 60)"
	const other = " SELECT 1 INTO p FROM j GROUP BY Sliding(s, 1)"
	fingerprint := func(query string) string {
		options := jobOptions()
		for i := range options.Inputs {
			options.Inputs[i].Topic = options.Inputs[i].Name
		}
		var lines []string
		for _, e := range build(t, query, options).Fingerprint() {
			lines = append(lines, e.ID.String()+" "+e.Needed.String())
		}
		return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
	}
	for _, same := range [][]string{
		{base,
			"select avg(E.V) + 1 q, Count(e) into z from I e timestamp by e.T -- note\n where 1 < (V) group by TumblingWindow(Duration(mi, 1)), X, [k] having count(*) > 2",
			"WITH s AS (SELECT v AS speed, * FROM i TIMESTAMP BY t) SELECT AVG(speed), COUNT(*) FROM s WHERE speed > 1 GROUP BY k, x, Tumbling(s, 60)"},
		{base + other, other + " " + base, strings.Replace(base, "INTO o", "INTO z", 1) + other},
		{base, base + " SELECT a, b.c, * INTO p FROM i", strings.Replace(base, "v > 1", "v > 1 AND v > 1", 1)},
		{"SELECT k, LAG(v) OVER (LIMIT DURATION(s, 5)) INTO o FROM i", "SELECT k, LAG(v) OVER (LIMIT DURATION(s, 5)) INTO o FROM i SELECT a, k INTO p FROM i"},
		{"SELECT 1 FROM i WHERE a > 1 AND b > 2 GROUP BY Tumbling(s, 5)", "WITH s AS (SELECT a + 1 x, a FROM i WHERE b > 2) SELECT 1 FROM s WHERE a > 1 GROUP BY Tumbling(s, 5)"},
		{"SELECT a FROM i", "SELECT b + 1, * FROM i WHERE c = 1"},
		{"SELECT a.x, b.y FROM i a JOIN j b ON a.k = b.k" + sameTime, "SELECT r.y, l.x + 1 FROM i l JOIN j r ON DATEDIFF(ms, r, l) = 0 AND r.k = l.k"},
	} {
		for _, query := range same[1:] {
			if fingerprint(query) != fingerprint(same[0]) {
				t.Errorf("%s:\n%s\nwant\n%s", query, fingerprint(query), fingerprint(same[0]))
			}
		}
	}
	for _, change := range [][2]string{
		{"AVG(v)", "SUM(v)"}, {"COUNT(*)", "COUNT(DISTINCT v)"}, {"s, 60", "s, 30"}, {"s, 60", "s, 60, 1"}, {"Tumbling", "Sliding"},
		{"v > 1", "v > 1.0"}, {"v > 1", "v > '1'"}, {"BY t", "BY u"}, {"FROM i", "FROM j"}, {"BY k, x", "BY k, x, y"},
	} {
		if fingerprint(strings.Replace(base, change[0], change[1], 1)) == fingerprint(base) {
			t.Errorf("%s for %s leaves the fingerprint as it was", change[1], change[0])
		}
	}
}
