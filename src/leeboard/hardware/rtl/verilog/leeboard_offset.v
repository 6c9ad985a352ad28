// CONSTANT plus, or if NEGATED minus, an unsigned number times 2**SHIFT, in BITS bits.
module leeboard_offset #(
    parameter integer    IN_BITS  = 4,
    parameter integer    SHIFT    = 0,
    parameter integer    NEGATED  = 0,
    parameter integer    BITS     = 4,
    parameter [BITS-1:0] CONSTANT = 0
) (
    input  wire [IN_BITS-1:0] value,
    output wire [   BITS-1:0] sum
);
  wire [BITS+IN_BITS-1:0] shifted = {{BITS{1'b0}}, value} << SHIFT;
  wire unused = &shifted;

  assign sum = NEGATED != 0 ? CONSTANT - shifted[BITS-1:0] : CONSTANT + shifted[BITS-1:0];
endmodule
