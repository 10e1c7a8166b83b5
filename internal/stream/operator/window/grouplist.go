package window

import (
	"strings"

	"tidemark/internal/stream/operator"
)

// groupList holds a burst's groups. Usually there is one, so it is indexed only when it grows.
type groupList struct {
	list  []namedGroup
	index map[string]int
}

type namedGroup struct {
	key string
	operator.Group
}

const maxUnindexedGroups = 8

// find gives a key's group, or nil.
func (groups *groupList) find(key string) *operator.Group {
	if groups.index != nil {
		if i, found := groups.index[key]; found {
			return &groups.list[i].Group
		}
	} else {
		for i := range groups.list {
			if groups.list[i].key == key {
				return &groups.list[i].Group
			}
		}
	}
	return nil
}

// groupIn finds or adds a group. Lasting is a string that the list may keep if it equals key.
func (s *session) groupIn(groups *groupList, key, lasting string) *operator.Group {
	if group := groups.find(key); group != nil {
		return group
	}
	if key != lasting {
		lasting = strings.Clone(key)
	}
	s.addGroup(groups, namedGroup{lasting, s.newGroup()})
	return &groups.list[len(groups.list)-1].Group
}

func (s *session) addGroup(groups *groupList, named namedGroup) {
	groups.list = append(groups.list, named)
	if groups.index == nil && len(groups.list) > maxUnindexedGroups {
		groups.index = map[string]int{}
	}
	for i := len(groups.index); groups.index != nil && i < len(groups.list); i++ {
		groups.index[groups.list[i].key] = i
	}
}

func (s *session) mergeGroups(into, from *groupList) {
	for _, named := range from.list {
		s.mergeGroup(s.groupIn(into, named.key, named.key), named.Group)
	}
}

func (s *session) releaseGroups(groups *groupList) {
	for _, named := range groups.list {
		s.accumulators.Release(named.Id)
	}
}
