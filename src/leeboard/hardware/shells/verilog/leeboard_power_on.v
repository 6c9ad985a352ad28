// Holds reset for 128 cycles after configuration, and after `hold`, which may be of any clock.
module leeboard_power_on (
    input  wire clk,
    input  wire hold,
    output wire rst_n
);
  reg [1:0] holding = 0;
  reg [7:0] count = 0;

  assign rst_n = count[7];

  always @(posedge clk) begin
    holding <= {holding[0], hold};
    if (holding[1]) count <= 0;
    else if (!rst_n) count <= count + 1'b1;
  end
endmodule
