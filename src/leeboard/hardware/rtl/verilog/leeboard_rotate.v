// Rotates a word of PARTS parts `by` some of them, UP or down, in a stage for each bit of `by`.
module leeboard_rotate #(
    parameter integer PARTS  = 2,
    parameter integer BITS   = 4,
    parameter [0:0]   UP     = 1'b1,
    parameter integer STAGES = PARTS > 1 ? $clog2(PARTS) : 1
) (
    input  wire [    STAGES-1:0] by,
    input  wire [PARTS*BITS-1:0] given,
    output reg  [PARTS*BITS-1:0] rotated
);
  integer stage, up;
  always @* begin
    rotated = given;
    for (stage = 0; stage < STAGES; stage = stage + 1) begin
      up = BITS * (UP ? 1 << stage : PARTS - (1 << stage));
      if (by[stage]) rotated = rotated << up | rotated >> PARTS * BITS - up;
    end
  end
endmodule
