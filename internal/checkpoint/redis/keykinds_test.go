package redis

import "testing"

func TestKeyKindsAreSharedUntilAReset(t *testing.T) {
	_, store := start(t)
	share := func(task, note string, want map[string][]byte) {
		t.Helper()
		notes, err := store.ShareKeyKinds(t.Context(), task, []byte(note))
		expect(t, err, nil)
		expect(t, notes, want)
	}
	share("r0", "\x00\xff", map[string][]byte{"r0": {0, 0xff}})
	share("r1", "", map[string][]byte{"r0": {0, 0xff}})
	share("r1", "b", map[string][]byte{"r0": {0, 0xff}, "r1": {'b'}})
	expect(t, store.Forget(t.Context()), nil)
	share("r1", "", map[string][]byte{})
}
