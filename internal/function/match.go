package function

import (
	"tidemark/internal/function/like"
	"tidemark/internal/value"
)

// patternCacheBytes has room for a few thousand patterns from reference data.
const patternCacheBytes = 256 << 10

// NewLike prepares one use of s LIKE pattern, for one goroutine. It is false if either side is NULL.
func NewLike() func(s, pattern value.Value) (bool, error) {
	patterns := textCache[*like.Like]{compile: like.CompileLike, limit: patternCacheBytes}
	return func(s, source value.Value) (bool, error) {
		if s.IsNull() || source.IsNull() {
			return false, nil
		}
		s, source, err := convertBoth(s, source, asText)
		return err == nil && patterns.get(source.Text()).Index(s.Text()) >= 0, err
	}
}

func bindPatIndex(Call) (Scalar, error) {
	patterns := textCache[*like.Like]{compile: like.CompileLike, limit: patternCacheBytes}
	return strict(func(args []value.Value) (value.Value, error) {
		s := args[1].Text()
		return position(s, patterns.get(args[0].Text()).Index(s)), nil
	}, asText), nil
}

func bindRegexMatch(Call) (Scalar, error) {
	patterns := textCache[like.Regex]{compile: like.CompileRegex, limit: patternCacheBytes}
	return strict(func(args []value.Value) (value.Value, error) {
		s := args[0].Text()
		offset, err := patterns.get(args[1].Text())(s)
		return position(s, offset), blame(args[0], err)
	}, asText), nil
}
