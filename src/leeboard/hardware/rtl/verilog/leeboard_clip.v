// A signed number, held between two constants, with no register.
module leeboard_clip #(
    parameter integer           BITS     = 8,
    parameter signed [BITS-1:0] LOW      = 0,
    parameter signed [BITS-1:0] HIGH     = 15,
    parameter integer           OUT_BITS = 4
) (
    input  wire signed [    BITS-1:0] level,
    output wire        [OUT_BITS-1:0] clipped
);
  // Whether `value` is at least `limit`, in gates: for the usual limits, they are few.
  function reaches(input [BITS-1:0] value, input [BITS-1:0] limit);
    integer n;
    begin
      reaches = 1'b1;
      for (n = 0; n < BITS - 1; n = n + 1)
        reaches = limit[n] ? value[n] && reaches : value[n] || reaches;
      reaches = limit[BITS-1] ? !value[BITS-1] || reaches : !value[BITS-1] && reaches;
    end
  endfunction

  assign clipped = !reaches(level, LOW) ? LOW[OUT_BITS-1:0]
                 : reaches(level, HIGH + 1'b1) ? HIGH[OUT_BITS-1:0] : level[OUT_BITS-1:0];
endmodule
