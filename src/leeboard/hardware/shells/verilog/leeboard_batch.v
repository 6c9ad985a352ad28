// Counts the beats of a batch of `frames` frames. `more` is high until the last has passed.
module leeboard_batch #(
    parameter integer BEATS = 1
) (
    input  wire        clk,
    input  wire        clear,
    input  wire [31:0] frames,
    input  wire        step,
    output wire        more,
    output wire [31:0] remaining
);
  reg [32:0] left;  // one less than the frames that remain, so that its sign is `more`
  wire last;

  assign more = !left[32];
  assign remaining = left[31:0] + 1'b1;

  leeboard_counter #(.COUNT(BEATS)) beats (.clk(clk), .rst(clear), .step(step), .last(last));

  always @(posedge clk)
    if (clear) left <= {1'b0, frames} - 1'b1;
    else if (step && last) left <= left - 1'b1;
endmodule
