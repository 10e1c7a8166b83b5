package operator

// Eager reports whether rows at the watermark itself may leave.
func (s *Sorter) Eager() bool { return s.reach() > 0 }

// NeverEager makes the sorter hold rows until the watermark is past them, however few partitions there are.
func (s *Sorter) NeverEager() { s.partitions = nil }
