package spill

import "tidemark/internal/stream/state"

// adopt makes files of the leading segments that need not be read first, for as long as open takes them, and gives
// the rest. Open reads what it needs of a file, and must check it.
func (r *resident) adopt(segments []state.Segment, layout Layout, open func(group int, file state.File, read readPart) bool) []state.Segment {
	var files []state.File
	for _, segment := range segments {
		source, ok := segment.Source.(state.Adoptable)
		if !ok || !layout.Same || segment.FirstGroup != segment.LastGroup {
			break
		}
		files = append(files, r.account.Adopt(source))
	}
	for i, file := range files {
		if !open(int(segments[i].FirstGroup), file, func(size, offset int) []byte {
			part := make([]byte, size)
			r.account.Check(file.ReadAt(part, offset))
			return part
		}) {
			for _, unused := range files[i:] {
				r.account.Free(unused)
			}
			return segments[i:]
		}
	}
	return segments[len(files):]
}

// readPart gives a part of a file, unchecked.
type readPart func(size, offset int) []byte

func partsOf(data []byte) readPart {
	return func(size, offset int) []byte { return data[offset:][:size] }
}
