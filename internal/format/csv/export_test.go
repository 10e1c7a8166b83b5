package csv

const MaxCells = maxCells
