#include "go_asm.h"
#include "textflag.h"

// Registers:
//
//	DI  the cache        SI  the text, or where it would begin if the tail were part of it
//	AX  the position     R8  the last position at which 16 bytes can be read from SI
//	BX  the edge         R9  the slots that are present
//	DX  the next edge    R10 the extent of the value being passed over
//	X0  the 16 bytes at the position

#define EACH_BYTE(c, x) \
	MOVQ       $(c*0x0101010101010101), CX \
	MOVQ       CX, x                       \
	PUNPCKLQDQ x, x

// LOAD fills X0. Near the end of the text it first moves to the tail, for good.
#define LOAD(inside) \
	CMPQ AX, R8                      \
	JLE  inside                      \
	LEAQ templateCache_tail(DI), SI  \
	SUBQ R8, SI                      \
	ADDQ $16, R8                     \
inside:                              \
	MOVOU (SI)(AX*1), X0

// BEGINS sets the zero flag if X0 starts with the text of the edge in DX.
#define BEGINS \
	MOVOU    (edge_pattern+pattern_masks)(DX), X1 \
	MOVOU    (edge_pattern+pattern_words)(DX), X2 \
	PAND     X0, X1                               \
	PCMPEQB  X2, X1                               \
	PMOVMSKB X1, CX                               \
	CMPL     CX, $0xFFFF

// func followByVectors(t *templateCache, text unsafe.Pointer, size int, from *edge, at int) (last *edge, end int)
TEXT ·followByVectors(SB), NOSPLIT, $0-56
	MOVQ t+0(FP), DI
	MOVQ text+8(FP), SI
	MOVQ size+16(FP), R8
	MOVQ from+24(FP), BX
	MOVQ at+32(FP), AX
	SUBQ $16, R8
	MOVQ templateCache_present(DI), R9
	EACH_BYTE(0x02, X8)
	EACH_BYTE(0x21, X9)
	EACH_BYTE(0x5C, X10) // a backslash
	EACH_BYTE(0x46, X11) // moves '0' to '9' to the top of the signed bytes
	EACH_BYTE(0x75, X12) // and this is just below them
	EACH_BYTE(0x2E, X13) // a point

	PCALIGN $32

edge:
	LOAD(edgeLoaded)
	MOVQ edge_next(BX), DX
	BEGINS
	JNE  unexpected

matched:
	MOVQ    DX, BX
	ADDQ    edge_size(BX), AX
	ANDQ    edge_keep(BX), R9
	ORQ     edge_fills(BX), R9
	MOVBLZX edge_slot(BX), R10
	IMUL3L  $extent__size, R10, R10
	LEAQ    templateCache_extents(DI)(R10*1), R10
	MOVQ    AX, CX
	SUBQ    edge_lead(BX), CX
	MOVQ    CX, extent_start(R10)
	MOVBLZX edge_kind(BX), CX
	CMPL    CX, $const_thenString
	JEQ     string
	CMPL    CX, $const_thenNumber
	JEQ     number
	CMPL    CX, $const_thenEdge
	JNE     done
	MOVQ    AX, extent_end(R10)
	JMP     edge

longString:
	ADDQ $16, AX

string:
	// With bit 1 flipped, a quote, a control character and a byte that is not ASCII are all below 0x21, as signed bytes.
	LOAD(stringLoaded)
	MOVO     X9, X1
	MOVO     X0, X2
	PXOR     X8, X0
	PCMPEQB  X10, X2
	PCMPGTB  X0, X1
	POR      X2, X1
	PMOVMSKB X1, CX
	TESTL    CX, CX
	JZ       longString
	TZCNTL   CX, CX // runs as BSF on an older processor, which is the same for anything but 0
	ADDQ     CX, AX
	MOVQ     AX, extent_end(R10)
	JMP      edge

number:
	LOAD(numberLoaded)
	MOVO     X0, X1
	PADDB    X11, X0
	PCMPEQB  X13, X1
	PCMPGTB  X12, X0
	PMOVMSKB X0, CX  // the digits
	PMOVMSKB X1, R11 // the points
	TESTL    $1, CX
	JZ       done
	MOVWLZX  (SI)(AX*1), DX
	ANDL     $0xF0FF, DX
	CMPL     DX, $0x3030
	JEQ      done    // perhaps a leading zero

	// Adding 1 carries through the first digits. If it stops at a point with a digit after it, adding that carries on.
	LEAL   1(CX), DX
	MOVL   CX, R12
	SHRL   $1, R12
	ANDL   R12, R11
	ANDL   DX, R11
	ADDL   R11, DX
	TZCNTL DX, CX
	CMPL   CX, $16
	JEQ    done
	ADDQ   CX, AX
	MOVQ   AX, extent_end(R10)
	JMP    edge

unexpected:
	// The value before may not have ended.
	MOVBLZX (SI)(AX*1), R11
	MOVBLZX edge_kind(BX), CX
	CMPL    CX, $const_thenString
	JNE     notAfterString
	CMPL    R11, $0x22
	JNE     done

notAfterString:
	CMPL CX, $const_thenNumber
	JNE  hint
	CMPL R11, $0x2E
	JEQ  done
	ORL  $0x20, R11
	CMPL R11, $0x65 // e or E
	JEQ  done

hint:
	MOVQ   edge_to(BX), R12
	IMUL3L $const_hintFactor, 2(SI)(AX*1), R11
	SHRL   $27, R11
	LEAQ   node_hints(R12)(R11*8), R11
	MOVQ   (R11), DX
	TESTQ  DX, DX
	JZ     search
	BEGINS
	JEQ    found

search:
	MOVQ node_first(R12), DX

candidate:
	TESTQ DX, DX
	JZ    none
	BEGINS
	JEQ   remember
	MOVQ  edge_other(DX), DX
	JMP   candidate

remember:
	MOVQ DX, (R11)

found:
	MOVQ DX, edge_next(BX)
	JMP  matched

none:
	XORL BX, BX

done:
	MOVQ R9, templateCache_present(DI)
	MOVQ BX, last+40(FP)
	MOVQ AX, end+48(FP)
	RET
