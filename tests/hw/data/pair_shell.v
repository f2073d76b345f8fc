// A shell for pair.toml, written without the generator and in another style.
module pair_shell #(parameter CELLS = 1) (
    input ck, rst, scan_en,
    input [1:0] shift_en, load,  // bit 0 for the weights, bit 1 for the data
    input w_si, d_si, acquire, go,
    input [1:0] cmp,
    output w_so, d_so,
    output [1:0] q
);
  reg [19:0] w_chain, w_hold;
  reg [7:0] d_chain, d_hold;
  reg [1:0] state;
  wire w_load = load[0] && !go && state != 2;

  always @(posedge ck or posedge rst)
    if (rst) {w_chain, w_hold, d_chain, d_hold, state} <= 0;
    else begin
      if (shift_en[0] || scan_en) w_chain <= {w_chain, w_si};
      if (shift_en[1]) d_chain <= {d_chain, d_si};
      if (w_load) w_hold <= w_chain;
      if (load[1] && !go && state != 2) d_hold <= d_chain;
      state <= acquire ? 1 : go ? 2 : 0;
    end

  assign w_so = w_chain[19], d_so = d_chain[7], q = cmp;

  genvar i;
  for (i = 0; i < CELLS; i = i + 1) begin : slice
    wire [9:0] word = w_hold[10*i+:10];
    wire [2:0] a_c = word[9:7];
    wire [2:0] b_w = word[6:4];
    wire b_c_sign = word[2];
    wire [1:0] b_c_on = word[1:0];
  end
endmodule
