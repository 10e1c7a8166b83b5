package sink

// Bisect writes the rows from first up to end to a server that takes or refuses a batch whole. Where try gives a reason
// for a refusal, it halves the batch until single rows are refused, and gives those in order. With stop it tries
// nothing past the first of them.
func Bisect(first, end int, stop bool, try func(first, end int) (refusal string, err error)) ([]Rejection, error) {
	if first >= end {
		return nil, nil
	}
	refusal, err := try(first, end)
	switch {
	case err != nil || refusal == "":
		return nil, err
	case end-first == 1:
		return []Rejection{{Row: first, Reason: refusal}}, nil
	}
	middle := first + (end-first)/2
	rejections, err := Bisect(first, middle, stop, try)
	if err != nil || stop && len(rejections) > 0 {
		return rejections, err
	}
	more, err := Bisect(middle, end, stop, try)
	return append(rejections, more...), err
}
