package job

import (
	"strings"

	redissink "tidemark/internal/sink/redis"
)

// claim is the set of Redis keys that an output may write: the prefix, then that many id values.
type claim struct {
	owner  entry
	prefix string
	ids    int
	merges bool
}

func claimsOf(owner entry, output *redissink.Options) []claim {
	claims := []claim{{owner, output.Prefix, len(output.ID), output.Merge}}
	if output.Changes != nil {
		claims = append(claims, claim{owner: owner, prefix: output.Changes.Stream})
	}
	if index := output.Index; index != nil {
		claims = append(claims, claim{owner: owner, prefix: index.Prefix, ids: len(index.By)})
	}
	return claims
}

// checkClaims refuses outputs that write the same keys as a matter of course, and warns of those that
// would need an unlucky id value.
func checkClaims(claims []claim) {
	for i, later := range claims {
		for _, earlier := range claims[:i] {
			same := later.prefix == earlier.prefix && later.ids == earlier.ids
			switch {
			case same && later.merges && earlier.merges:
				continue
			case same:
				later.owner.fail("writes the same keys as the output %s, and each would spoil the other's results; "+
					"use another prefix, or merge: true on both hashes, or UNION into one output", earlier.owner.name)
			case later.reaches(earlier) || earlier.reaches(later):
				later.owner.warn("some id values would give the same key as in the output %s; "+
					"use prefixes of which neither starts with the other and a colon", earlier.owner.name)
			default:
				continue
			}
			break
		}
	}
}

// reaches reports whether c's id values can spell one of the other's keys. The last id keeps its colons.
func (c claim) reaches(other claim) bool {
	parts := strings.Count(other.prefix, ":") + other.ids
	return c.ids > 0 && strings.HasPrefix(other.prefix+":", c.prefix+":") &&
		(other.ids > 0 || parts >= strings.Count(c.prefix, ":")+c.ids)
}
