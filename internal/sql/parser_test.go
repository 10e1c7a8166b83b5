package sql

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// show writes a tree with every operation in parentheses.
func show(e Expr) string {
	var parts []string
	for _, child := range children(e) {
		if child != nil {
			parts = append(parts, show(child))
		}
	}
	inner := strings.Join(parts, " ")
	switch e := e.(type) {
	case *Literal:
		return e.Value.String()
	case *Path:
		for _, part := range e.Parts {
			parts = append(parts, QuoteName(part.Text))
		}
		return strings.Join(parts, ".")
	case *Field:
		return inner + "->" + e.Name.Text
	case *Operation:
		return "(" + e.Symbol + " " + inner + ")"
	case *Call:
		return e.Prefix.Text + ":" + e.Name.Text + "(" + inner + ")"
	default:
		return fmt.Sprintf("%T(%s)", e, inner)
	}
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		"a + b * c - d":                        "(- (+ a (* b c)) d)",
		"a | b & c + d":                        "(+ (& (| a b) c) d)",
		"- f (x) % ~y":                         "(% (- :f(x)) (~ y))",
		"NOT a = 1 AND b OR c and d":           "(OR (AND (NOT (= a 1)) b) (AND c d))",
		"a not between 1 and 2 and b !< 3":     "(AND (NOT BETWEEN a 1 2) (>= b 3))",
		"a != 1 or a !> 2 or a is not null":    "(OR (<> a 1) (<= a 2) (IS NOT NULL a))",
		"a NOT IN (1e-6, 00, .5, 2., TRUE)":    "(NOT IN a 0.000001 0 0.5 2.0 true)",
		"-9223372036854775808":                 "-9223372036854775808",
		`N'it''s \' LIKE "WA"`:                 `(LIKE "it's \\" "WA")`,
		`"my-hub"."record" . select.[a]].b]`:   "[my-hub].record.select.[a]].b]",
		"(udf.f(r)).x.y":                       "udf:f(r)->x->y",
		"LEFT(größe, 1) /* a /* b */ */ --- c": ":LEFT(größe 1)",
		"\uFEFF\u00A0a\u200B+\r\n/** */b":      "(+ a b)",
	} {
		e, err := ParseExpr(&Text{Query: text})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := show(e); !strings.EqualFold(got, want) {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestErrorsPointAtTheText(t *testing.T) {
	for _, c := range []struct {
		text Text
		want string
	}{
		{Text{Query: "SELECT é,\r\n\tb FROM i ORDER BY b\r\n", File: "job.yaml", FirstLine: 10},
			"job.yaml:11:11: ORDER BY is allowed only inside OVER, as a stream has no end to sort by\n   b FROM i ORDER BY b\n            ^^^^^"},
		{Text{Query: "\uFEFFSELECT é\n"}, "line 1, column 9: expected FROM, but the query ends here\n  SELECT é\n          ^"},
	} {
		if _, err := Parse(&c.text); err == nil || err.Error() != c.want {
			t.Errorf("got\n%v\nwant\n%s", err, c.want)
		}
	}
}

func TestLimits(t *testing.T) {
	deep := 100 * MaxDepth
	for want, queries := range map[string][]string{
		"limit is": {"SELECT a FROM i" + strings.Repeat(" ", MaxBytes)},
		"levels deep": {
			"SELECT " + strings.Repeat("(", deep), "SELECT " + strings.Repeat("NOT ", deep), "SELECT " + strings.Repeat("~", deep),
			"SELECT a" + strings.Repeat("+a", deep), "SELECT a" + strings.Repeat(".a", deep), "SELECT (a)" + strings.Repeat(".a", deep),
			"SELECT a" + strings.Repeat(" IS NULL", deep), strings.Repeat("SELECT a FROM (", deep), strings.Repeat("(", deep),
			"SELECT f() " + strings.Repeat("OVER(LIMIT DURATION()", deep/2),
			"SELECT a FROM i MATCH_RECOGNIZE (LIMIT DURATION(s, 1) MEASURES a AS a PATTERN " + strings.Repeat("(", deep),
		},
	} {
		for _, query := range queries {
			if _, err := Parse(&Text{Query: query}); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 {
				t.Errorf("%.40s: %.600v", query, err)
			}
		}
	}
	if _, err := Parse(&Text{Query: "SELECT a FROM i WHERE a = 0" + strings.Repeat(" OR a = 1", 4*MaxDepth)}); err != nil {
		t.Errorf("a long list is not nesting: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("CREATE TABLE i (a bigint, b nvarchar(max)) WITH s AS (SELECT DISTINCT *, x = -1.5e3 FROM i TIMESTAMP BY t OVER k PARTITION BY k INTO 2) SELECT s.* INTO o FROM s")
	f.Add(`(SELECT CASE a WHEN 'x' THEN TRY_CAST([b] AS bit) END c FROM "i" l LEFT JOIN j ON a IN (1) OUTER APPLY f(x) y) UNION SELECT 1 FROM i; -- c`)
	f.Add("SELECT TopOne() OVER (PARTITION BY k ORDER BY a DESC LIMIT DURATION(s, 1) WHEN a IS NOT NULL) FROM i GROUP BY Tumbling(s, 1) HAVING a /* b */")
	f.Add("SELECT * FROM i MATCH_RECOGNIZE (LIMIT DURATION(s, 1) MEASURES Last(a.x) AS x AFTER MATCH SKIP TO NEXT ROW PATTERN (a{1,2} (.|b)*) DEFINE a AS a.x) m")
	f.Fuzz(func(t *testing.T, query string) {
		script, err := Parse(&Text{Query: query})
		var refusal *Error
		if errors.As(err, &refusal) && refusal.Line >= 1 && refusal.Line <= 1+strings.Count(query, "\n") && refusal.Column >= 1 {
			return
		}
		if err != nil || len(script.Queries) == 0 {
			t.Fatalf("neither a script nor a placed refusal: %v", err)
		}
	})
}
