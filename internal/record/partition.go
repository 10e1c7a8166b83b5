package record

// InputPartition is one partition of one input. Input indexes the plan's inputs.
type InputPartition struct {
	Input     int
	Partition int32
}

// MaxInputs is how many inputs InputPartition.Code has room for.
const MaxInputs = 256

// Code packs the partition so that codes sort by partition, then input.
func (p InputPartition) Code() uint32 { return uint32(p.Partition)*MaxInputs + uint32(p.Input) }

// InputPartitionOf is the inverse of InputPartition.Code.
func InputPartitionOf(code uint32) InputPartition {
	return InputPartition{Input: int(code % MaxInputs), Partition: int32(code / MaxInputs)}
}
