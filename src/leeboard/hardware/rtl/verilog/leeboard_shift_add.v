// low + (high << SHIFT), of unsigned numbers. If NEGATED is 2, `high` is replaced by
// 2**HIGH_BITS - high. If it is 1, `low` is replaced by ~low + 2**SHIFT. So the sum stays unsigned.
module leeboard_shift_add #(
    parameter integer LOW_BITS  = 4,
    parameter integer HIGH_BITS = 4,
    parameter integer SHIFT     = 0,
    parameter integer NEGATED   = 0,
    parameter integer BITS      = 5
) (
    input  wire [ LOW_BITS-1:0] low,
    input  wire [HIGH_BITS-1:0] high,
    output wire [     BITS-1:0] sum
);
  localparam integer WIDE = (LOW_BITS > HIGH_BITS + SHIFT ? LOW_BITS : HIGH_BITS + SHIFT) + 1;

  // Padded with ones, a subtrahend adds nothing to the places that it does not reach.
  wire [WIDE-1:0] a = {{WIDE - LOW_BITS{NEGATED == 1}}, low};
  wire [WIDE-1:SHIFT] b = {{WIDE - SHIFT - HIGH_BITS{NEGATED == 2}}, high};
  wire [WIDE-1:0] whole;
  wire unused = &whole;

  assign whole[WIDE-1:SHIFT] = NEGATED == 1 ? b - a[WIDE-1:SHIFT]
                             : NEGATED == 2 ? a[WIDE-1:SHIFT] - b : a[WIDE-1:SHIFT] + b;
  assign sum = whole[BITS-1:0];

  generate
    if (SHIFT > 0) begin : below
      assign whole[SHIFT-1:0] = NEGATED == 1 ? ~a[SHIFT-1:0] : a[SHIFT-1:0];
    end
  endgenerate
endmodule
